import { notifySystemd } from '../clients/systemd.ts';
import { readState } from '../config/state.ts';
import { makeFolder } from '../host/files.ts';
import { withLock } from '../host/lock.ts';
import { paths } from '../host/paths.ts';
import { runTasks, type Task } from '../host/tasks.ts';
import type { NodeContext, Part } from './context.ts';
import { serveLocally } from './local-server.ts';
import { openContext } from './open-context.ts';
import { addressPart } from './parts/address.ts';
import { certificatesPart } from './parts/certificates.ts';
import { diagnosePart } from './parts/diagnose.ts';
import { gossipPart } from './parts/gossip.ts';
import { healthPart } from './parts/health.ts';
import { lifecyclePart } from './parts/lifecycle.ts';
import { networkPart } from './parts/network.ts';
import { observePart } from './parts/observe.ts';
import { ownNodePart } from './parts/own-node.ts';
import { podRangePart } from './parts/pod-range.ts';
import { programsPart } from './parts/programs.ts';
import { removalPart } from './parts/removal.ts';
import { rosterPart } from './parts/roster.ts';
import { stateFilesPart } from './parts/state-files.ts';
import { updatesPart } from './parts/updates.ts';
import { validationPart } from './parts/validation.ts';
import { servePeers } from './peer-server.ts';
import { handleSignals } from './signals.ts';

type MakePart = (context: NodeContext) => Promise<Part>;

/** In order of start; they stop in reverse. The address comes first, since all the rest are made from it. */
const ON_EVERY_NODE: readonly MakePart[] = [
  addressPart,
  certificatesPart,
  programsPart,
  healthPart,
  networkPart,
  podRangePart,
  rosterPart,
  gossipPart,
  removalPart,
  validationPart,
  updatesPart,
  lifecyclePart,
  observePart,
  diagnosePart,
  stateFilesPart,
  ownNodePart,
];

const ON_SERVERS: readonly MakePart[] = [
  async (context) => (await import('./parts/control-plane.ts')).controlPlanePart(context),
  async (context) => (await import('./parts/etcd-members.ts')).etcdMembersPart(context),
  async (context) => (await import('./parts/joins.ts')).joinsPart(context),
  async (context) => (await import('./parts/lost-dns.ts')).lostDnsPart(context),
  async (context) => (await import('./parts/manifests.ts')).manifestsPart(context),
];

/** Runs until SIGTERM or SIGINT. */
export async function runDaemon(): Promise<void> {
  let context: NodeContext | undefined;
  const signal = handleSignals(async () => context?.reload());
  const state = await readState();
  await makeFolder(paths.run, 0o711);
  await withLock(`${paths.run}/daemon.lock`, { what: 'another holdfast daemon' }, async () => {
    const parts: Part[] = [];
    context = await openContext(state, parts);
    for (const make of [...ON_EVERY_NODE, ...(state.node.role === 'server' ? ON_SERVERS : [])]) {
      parts.push(await make(context));
    }
    const tasks: Task[] = [
      ...parts.flatMap((part) => part.tasks ?? []),
      servePeers(context, parts),
      serveLocally(context, parts, () => notifySystemd('READY=1')),
    ];
    if (!signal.aborted) {
      await runTasks(signal, tasks);
    }
  });
}
