import { notifySystemd } from '../base/clients/systemd.ts';
import { makeFolder } from '../base/files.ts';
import { withLock } from '../base/lock.ts';
import { runTasks, type Task } from '../base/tasks.ts';
import { paths } from '../model/paths.ts';
import type { NodeContext } from '../runtime/context.ts';
import type { Part } from '../runtime/feature.ts';
import { registerFeatures } from '../runtime/features.ts';
import { reload, servedRoutes, status } from '../runtime/routes/common.ts';
import { serveLocally } from '../runtime/routes/local-server.ts';
import { servePeers } from '../runtime/routes/peer-server.ts';
import { type Handler, handle, nameOf } from '../runtime/routes/route.ts';
import { handleSignals } from '../runtime/signals.ts';
import { readState } from '../runtime/state.ts';
import { whileTrue } from '../runtime/when.ts';
import { features } from './features.ts';
import { openContext } from './open-context.ts';

/** Runs until SIGTERM or SIGINT. */
export async function runDaemon(): Promise<void> {
  registerFeatures(features);
  let context: NodeContext | undefined;
  const signal = handleSignals(async () => context?.reload());
  const state = await readState();
  await makeFolder(paths.run, 0o711);
  await withLock(`${paths.run}/daemon.lock`, { what: 'another holdfast daemon' }, async () => {
    const started = new Map<string, Part>();
    context = await openContext(state, started);
    for (const { name, daemon } of features) {
      if (daemon && (daemon.on === 'all' || state.node.role === 'server')) {
        started.set(name, await (await daemon.load()).start(context));
      }
    }
    if (!signal.aborted) {
      await runTasks(signal, tasksOf(context));
    }
  });
}

function tasksOf(context: NodeContext): Task[] {
  const { parts, leading } = context;
  const handlers: Handler[] = [
    handle(status, async () => context.status()),
    handle(reload, () => context.reload().then(() => ({}))),
    handle(servedRoutes, async () => ({ routes: handlers.map(({ route }) => nameOf(route)) })),
    ...parts.flatMap((part) => part.handlers ?? []),
  ];
  return [
    ...parts.flatMap((part) => part.tasks ?? []),
    // Each by itself, so that one that is slow to stop keeps no other acting once the Lease is lost.
    ...parts.flatMap((part) => part.leaderTasks ?? []).map((task) => whileTrue([leading], () => leading.value, task)),
    servePeers(context, handlers),
    serveLocally(handlers, () => notifySystemd('READY=1')),
  ];
}
