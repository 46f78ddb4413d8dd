import * as z from 'zod';
import { messageOf } from '../../../base/errors.ts';
import { exists } from '../../../base/files.ts';
import { loop } from '../../../base/tasks.ts';
import { HOUR, SECOND } from '../../../base/time.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import { unitOf } from '../../../model/program.ts';
import type { NodeContext, PeerRoute } from '../../../runtime/context.ts';
import { recordEvent } from '../../../runtime/events.ts';
import type { Part } from '../../../runtime/feature.ts';
import { askAnyServer } from '../../../runtime/routes/any-server.ts';
import { stopUnits } from '../../../runtime/units.ts';
import { whileTrue } from '../../../runtime/when.ts';
import { setDataAside, setLearnersCopyAside } from '../data/set-aside.ts';
import { type Entry, EtcdDoor, type Promotion } from './door.ts';

const ENTER = '/v1/etcd/enter';
const PROMOTE = '/v1/etcd/promote';
const promotionRequest = z.object({ fit: z.boolean() });

/** Takes a joining server into etcd, first as a learner and then as a voter; and does the same for others. */
export async function etcdMembersPart(context: NodeContext): Promise<Part> {
  const { node, leading } = context;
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
  const route = (path: string, handle: (name: string, body: unknown) => Promise<unknown>): PeerRoute => ({
    method: 'POST',
    path,
    allow: 'servers',
    handle: ({ caller, body }) => handle(caller?.name ?? '', body),
  });
  return {
    tasks: [whileTrue([node], joining, join), whileTrue([leading], () => leading.value, sweep)],
    peer: [
      route(ENTER, (name) => door.enter(name)),
      route(PROMOTE, (name, body) => door.promote(name, promotionRequest.parse(body).fit)),
    ],
    status: () => ({ etcdJoin: joining() ? (etcdJoin ?? 'under way') : undefined }),
  };
}

async function takeNextStep(context: NodeContext, signal: AbortSignal): Promise<void> {
  const { name, etcd } = context.node.value;
  const servers = context.members.servers.filter((server) => server.name !== name);
  if (!etcd) {
    const { peers, voter = false } = await askAnyServer<Entry>(servers, { path: ENTER, body: {}, signal });
    // Only now has a quorum said that the data here, if there is any, belongs to no voter.
    if (!voter) {
      await clearFolder(context, setDataAside);
    }
    await context.updateNode({ etcd: { state: 'existing', peers, learner: !voter } });
    return;
  }
  // A host that cannot run the rest of a node is not given a vote that it might take down with it.
  const fit = context.ready.value.has('kubelet');
  const { outcome } = await askAnyServer<Promotion>(servers, { path: PROMOTE, body: { fit }, signal });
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
