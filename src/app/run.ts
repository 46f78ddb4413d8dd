import { notifySystemd } from '../base/clients/systemd.ts';
import { makeFolder } from '../base/files.ts';
import { withLock } from '../base/lock.ts';
import { runTasks, type Task } from '../base/tasks.ts';
import { addressPart } from '../features/address/part.ts';
import { certificatesPart } from '../features/certificates/part.ts';
import { validationPart } from '../features/doctor/node-report.ts';
import { diagnosePart } from '../features/doctor/part.ts';
import { gossipPart } from '../features/gossip/part.ts';
import { healthPart } from '../features/health/part.ts';
import { programsPart } from '../features/kubernetes/programs-part.ts';
import { observePart } from '../features/monitoring/part.ts';
import { ownNodePart } from '../features/nodes/own-node-part.ts';
import { rosterPart } from '../features/nodes/roster-part.ts';
import { podRangePart } from '../features/pod-network/growing.ts';
import { networkPart } from '../features/pod-network/part.ts';
import { removalPart } from '../features/removal/part.ts';
import { lifecyclePart } from '../features/restore/part.ts';
import { updatesPart } from '../features/rollouts/part.ts';
import { stateFilesPart } from '../features/state-files/part.ts';
import { paths } from '../model/paths.ts';
import type { NodeContext, Part } from '../runtime/context.ts';
import { serveLocally } from '../runtime/routes/local-server.ts';
import { servePeers } from '../runtime/routes/peer-server.ts';
import { handleSignals } from '../runtime/signals.ts';
import { readState } from '../runtime/state.ts';
import { openContext } from './open-context.ts';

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
  async (context) => (await import('../features/kubernetes/control-plane-part.ts')).controlPlanePart(context),
  async (context) => (await import('../features/etcd/members/joining.ts')).etcdMembersPart(context),
  async (context) => (await import('../features/enrolment/part.ts')).joinsPart(context),
  async (context) => (await import('../features/names/withdrawing.ts')).lostDnsPart(context),
  async (context) => (await import('../features/manifests/part.ts')).manifestsPart(context),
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
