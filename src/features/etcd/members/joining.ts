import { messageOf } from '../../../base/errors.ts';
import { exists } from '../../../base/files.ts';
import { loop } from '../../../base/tasks.ts';
import { HOUR, SECOND } from '../../../base/time.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import { unitOf } from '../../../model/program.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { recordEvent } from '../../../runtime/events.ts';
import type { Part } from '../../../runtime/feature.ts';
import { askAnyServer } from '../../../runtime/routes/any-server.ts';
import { handle } from '../../../runtime/routes/route.ts';
import { stopUnits } from '../../../runtime/units.ts';
import { whileTrue } from '../../../runtime/when.ts';
import { setDataAside, setLearnersCopyAside } from '../data/set-aside.ts';
import { enter, promote } from '../routes.ts';
import { EtcdDoor } from './door.ts';

/** Takes a joining server into etcd, first as a learner and then as a voter; and does the same for others. */
export async function joiningEtcd(context: NodeContext): Promise<Part> {
  const { node } = context;
  // A learner with no log was never promoted, and may have been dropped since. etcd will not start on a stale list of peers.
  if (node.value.etcd?.learner && !(await exists(dataPlacesOf(context.config.value).etcdLog))) {
    await context.updateNode({ etcd: undefined });
  }
  const door = new EtcdDoor(context.cluster.value, context.members);
  let etcdJoin: string | undefined;
  const joining = (): boolean => !node.value.retired && (node.value.etcd?.learner ?? !node.value.etcd);
  const join = loop({ name: 'joining etcd', interval: SECOND / 2 }, async (signal) => {
    // Being told "not yet" is the usual course, so it is shown as progress and asked again without back-off.
    etcdJoin = await takeNextStep(context, signal).then(() => undefined, messageOf);
  });
  const sweep = loop({ name: 'etcd learners', interval: HOUR, on: [context.members] }, async () => {
    return (await door.sweep()) ? 5 * SECOND : 60 * SECOND;
  });
  return {
    tasks: [whileTrue([node], joining, join)],
    leaderTasks: [sweep],
    handlers: [
      handle(enter, (_, { caller }) => door.enter(caller?.name ?? '')),
      handle(promote, ({ fit }, { caller }) => door.promote(caller?.name ?? '', fit)),
    ],
    status: () => ({ etcdJoin: joining() ? (etcdJoin ?? 'under way') : undefined }),
  };
}

async function takeNextStep(context: NodeContext, signal: AbortSignal): Promise<void> {
  const { name, etcd } = context.node.value;
  const servers = context.members.servers.filter((server) => server.name !== name);
  if (!etcd) {
    const { peers, voter = false } = await askAnyServer(servers, enter, {}, { signal });
    // Only now has a quorum said that the data here, if there is any, belongs to no voter.
    if (!voter) {
      await clearFolder(context, setDataAside);
    }
    await context.updateNode({ etcd: { state: 'existing', peers, learner: !voter } });
    return;
  }
  // A host that cannot run the rest of a node is not given a vote that it might take down with it.
  const fit = context.ready.value.has('kubelet');
  const { outcome } = await askAnyServer(servers, promote, { fit }, { signal });
  if (outcome === 'learner') {
    return;
  }
  await context.updateNode({ etcd: outcome === 'voter' ? { ...etcd, learner: false } : undefined });
  if (outcome === 'not-a-member') {
    await clearFolder(context, setLearnersCopyAside);
  }
  const message =
    outcome === 'voter' ? 'etcd caught up and was given a vote' : 'etcd was dropped as a learner, and starts over';
  await recordEvent({ component: 'etcd', action: outcome === 'voter' ? 'promoted' : 'dropped', message });
}

async function clearFolder({ config }: NodeContext, setAside: typeof setDataAside): Promise<void> {
  await stopUnits([unitOf('etcd')]);
  const moved = await setAside(dataPlacesOf(config.value));
  if (moved.length > 0) {
    const message = `set etcd's data aside in ${moved.join(' and ')}, since its member is no longer in the cluster`;
    await recordEvent({ component: 'etcd', action: 'set-aside', message, requestedBy: 'holdfast' });
  }
}
