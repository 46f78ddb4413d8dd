import { hasStatus, type Kubernetes } from '../../base/clients/kubernetes.ts';
import { isReady, type Node } from '../../base/clients/kubernetes-types.ts';
import { succeeds } from '../../base/errors.ts';
import { retry } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Member } from '../../runtime/members.ts';
import { NODES } from '../../runtime/nodes.ts';
import { strikeFromRoster } from '../../runtime/revocation.ts';
import { askAnyServer } from '../../runtime/routes/any-server.ts';
import { type AnswerOf, Refusal, type RequestOf } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { markPodsUnready } from '../../runtime/unready-pods.ts';
import { findEtcdMember, removeEtcdMember, requireSpare, type Servers } from '../etcd/members/remove.ts';
import { askForEtcdReport } from '../etcd/report.ts';
import { inQuorum } from '../etcd/routes.ts';
import { dropDamagedEntry, identify } from './identity.ts';
import { daemonAnswers } from './liveness.ts';
import { type Removal, removalPath, saveRemoval } from './record.ts';
import { remove, retire } from './routes.ts';
import { requireNoStrandedPods } from './stranded-pods.ts';
import { type Asker, inTurn, type Standing, TURN_WAIT, takesTurn } from './turn.ts';

/** The server that carries a removal out. */
export interface Remover extends Servers {
  readonly name: string;
  readonly api: Kubernetes;
}

export type RemovalRequest = RequestOf<typeof remove>;
export type RemovalResult = AnswerOf<typeof remove>;

/**
 * Takes a node out of etcd, the roster and the API, whether it is alive or gone for good.
 * The leading server then rotates the gossip key. `signal` ends only the wait for the disruption lock.
 */
export async function removeNode(
  remover: Remover,
  request: RemovalRequest,
  asker: Asker = 'holdfast',
  signal?: AbortSignal,
): Promise<RemovalResult> {
  const { api, cluster, members } = remover;
  const { name, because, requestedBy } = request;
  const known = members.find(name);
  const isServer = known?.role === 'server';
  // Asked of etcd before the API, which without a quorum could only time out.
  let etcdId = isServer ? await spareEtcdMember(remover, name) : undefined;
  if (name === remover.name) {
    // A server cannot see its own removal through, since its etcd stops half-way.
    const others = members.servers.filter((server) => server.name !== name);
    return askAnyServer(others, remove, request, { check: inQuorum, signal });
  }
  const [member, node] = await Promise.all([identify(remover, name), api.find<Node>(`${NODES}/${name}`)]);
  if (request.publicKey ? member?.publicKey !== request.publicKey : !member && !node) {
    throw new Refusal(`the cluster has no node named ${name}`, { fix: 'See "holdfast members".' });
  }
  const isLivenessWanted = request.pods === 'must-stop' || asker !== 'holdfast';
  const answers = isLivenessWanted && known !== undefined && (await daemonAnswers(cluster, known, 3 * SECOND));
  if (request.pods === 'must-stop' && node && !answers) {
    await requireNoStrandedPods(api, node);
  }
  if (!member) {
    await deleteNode(api, name, node?.metadata.uid);
    const message = `deleted Node ${name}, because ${because}`;
    await recordEvent({ component: 'cluster', action: 'node-removed', message, requestedBy });
    return { name, told: false };
  }
  const { publicKey, role } = member;
  // This server's address book lacks a server that is joining, and may lack one whose entry is damaged.
  if (role === 'server' && !isServer) {
    if (!member.damaged) {
      throw new Refusal(`${name} is still joining`, { fix: 'Try again in a moment.' });
    }
    etcdId = await spareEtcdMember(remover, name);
  }
  if (known && takesTurn(asker, await standingOf(remover, known, answers, node))) {
    // The holder before may have taken this node or another out of service, so every check is made again.
    const again = (): Promise<RemovalResult> => removeNode(remover, { ...request, publicKey });
    return inTurn(api, { server: remover.name, nodes: [name], wait: TURN_WAIT, signal }, again);
  }
  const removal: Removal = {
    format: '1',
    name,
    publicKey,
    nodeUid: node?.metadata.uid,
    etcdId,
    because,
    requestedBy,
    stopPods: request.pods && 'true',
    stage: 'begun',
  };
  await saveRemoval(api, removal);
  return { name, role, publicKey, told: await carryOut(remover, removal) };
}

async function standingOf(
  { api, cluster }: Remover,
  member: Member,
  answers: boolean,
  node: Node | undefined,
): Promise<Standing> {
  const { role, publicKey } = member;
  const report =
    answers && role === 'server' ? await askForEtcdReport(cluster, member).catch(() => undefined) : undefined;
  const begun = (await api.find(removalPath(publicKey))) !== undefined;
  return { role, begun, serving: answers && node !== undefined && isReady(node), etcd: report?.state };
}

async function spareEtcdMember(remover: Remover, name: string): Promise<string | undefined> {
  const id = (await findEtcdMember(remover.cluster, name))?.id;
  if (id) {
    await requireSpare(remover, id);
  }
  return id;
}

/** The steps of a recorded removal, each safe to repeat. Returns whether the node could be told. */
export async function carryOut({ api, cluster, members }: Remover, removal: Removal): Promise<boolean> {
  const { name, because, requestedBy, publicKey, stopPods } = removal;
  // First, since etcd reaches a peer by the name that the roster keeps in the hosts file.
  if (removal.etcdId) {
    await removeEtcdMember({ cluster, members }, name, removal.etcdId);
  }
  const member = members.find(name);
  const told =
    member?.publicKey === publicKey &&
    (await succeeds(callMember(cluster, member, retire, { because, requestedBy, publicKey, stopPods })));
  // The balancer may for a moment still choose the API server that has just lost its etcd.
  await retry({ timeout: 30 * SECOND }, async () => {
    await strikeFromRoster(api, removal);
    await dropDamagedEntry(api, name);
    await withdrawPods(api, removal);
    await deleteNode(api, name, removal.nodeUid);
    await saveRemoval(api, { ...removal, stage: 'removed' });
  });
  const message = `removed ${name} from the cluster, because ${because}`;
  await recordEvent({ component: 'cluster', action: 'node-removed', message, requestedBy });
  return told;
}

/** The routes to them end with the roster's entry. Deleting them is left to Kubernetes, since they may still run. */
async function withdrawPods(api: Kubernetes, { name, nodeUid }: Removal): Promise<void> {
  const node = await api.find<Node>(`${NODES}/${name}`);
  if (node && node.metadata.uid === nodeUid) {
    await markPodsUnready(api, { node: name, reason: 'NodeRemoved', message: `${name} was removed from the cluster` });
  }
}

async function deleteNode(api: Kubernetes, name: string, uid: string | undefined): Promise<void> {
  if (uid === undefined) {
    return;
  }
  await api.remove(`${NODES}/${name}`, { preconditions: { uid } }).catch((error: unknown) => {
    // A successor has the name by now.
    if (!hasStatus(error, 409)) {
      throw error;
    }
  });
}
