import { hasStatus, type Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Node } from '../../base/clients/kubernetes-types.ts';
import { succeeds } from '../../base/errors.ts';
import { retry } from '../../base/retry.ts';
import { SECOND } from '../../base/time.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Member, MemberBook } from '../../runtime/members.ts';
import { NODES } from '../../runtime/nodes.ts';
import { strikeFromRoster } from '../../runtime/revocation.ts';
import { askAnyServer } from '../../runtime/routes/any-server.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import type { ClusterRecord, Role } from '../../runtime/state.ts';
import { markPodsUnready } from '../../runtime/unready-pods.ts';
import { findEtcdMember, removeEtcdMember, requireSpare } from '../etcd/members/remove.ts';
import { dropDamagedEntry, identify } from './identity.ts';
import { type Removal, saveRemoval } from './record.ts';
import { requireNoStrandedPods } from './stranded-pods.ts';

export const REMOVE_PATH = '/v1/nodes/remove';
export const LEAVE_PATH = '/v1/leave';
export const RETIRE_PATH = '/v1/retire';
/** Answers only on a server whose etcd is in quorum. */
export const READY_PATH = '/v1/leave/ready';
export const REMOVAL_TIMEOUT: number = 90 * SECOND;

/** The server that carries a removal out. */
export interface Remover {
  readonly name: string;
  readonly api: Kubernetes;
  readonly cluster: ClusterRecord;
  readonly members: MemberBook;
}

export interface RemovalRequest {
  readonly name: string;
  /** Completes "removed NAME, because ...". */
  readonly because: string;
  readonly requestedBy: string;
  /** If given, only the node with this key is removed, and never a successor of the same name. */
  readonly publicKey?: string | undefined;
  /**
   * What becomes of the node's pods, which Kubernetes will start again elsewhere. With `stop` the node is told to stop
   * them; `must-stop` also refuses if it cannot be told. Left out, the caller knows that they end.
   */
  readonly pods?: 'stop' | 'must-stop' | undefined;
}

export interface RemovalResult {
  readonly name: string;
  /** Undefined for a Node that was never in the roster, as one that kubeadm joined. */
  readonly role: Role | undefined;
  readonly publicKey: string | undefined;
  /** Whether the node heard of it, and is stopping its programs. */
  readonly told: boolean;
}

/**
 * Takes a node out of etcd, the roster and the API, whether it is alive or gone for good.
 * The leading server then rotates the gossip key.
 */
export async function removeNode(remover: Remover, request: RemovalRequest): Promise<RemovalResult> {
  const { api, members } = remover;
  const { name, because, requestedBy } = request;
  const isServer = members.find(name)?.role === 'server';
  // Asked of etcd before the API, which without a quorum could only time out.
  let etcdId = isServer ? await spareEtcdMember(remover, name) : undefined;
  if (name === remover.name) {
    // A server cannot see its own removal through, since its etcd stops half-way.
    const others = members.servers.filter((server) => server.name !== name);
    return askAnyServer(others, { path: REMOVE_PATH, body: request, timeout: REMOVAL_TIMEOUT }, READY_PATH);
  }
  const [member, node] = await Promise.all([identify(remover, name), api.find<Node>(`${NODES}/${name}`)]);
  if (request.publicKey ? member?.publicKey !== request.publicKey : !member && !node) {
    throw new Refusal(`the cluster has no node named ${name}`, { fix: 'See "holdfast members".' });
  }
  if (request.pods === 'must-stop' && node) {
    await requireNoStrandedPods(remover, node);
  }
  if (!member) {
    await deleteNode(api, name, node?.metadata.uid);
    await recordEvent({
      component: 'cluster',
      action: 'node-removed',
      message: `deleted Node ${name}, because ${because}`,
      requestedBy,
    });
    return { name, role: undefined, publicKey: undefined, told: false };
  }
  const { publicKey, role } = member;
  // This server's address book lacks a server that is joining, and may lack one whose entry is damaged.
  if (role === 'server' && !isServer) {
    if (!member.damaged) {
      throw new Refusal(`${name} is still joining`, { fix: 'Try again in a moment.' });
    }
    etcdId = await spareEtcdMember(remover, name);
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

async function spareEtcdMember({ cluster, members }: Remover, name: string): Promise<string | undefined> {
  const id = (await findEtcdMember(cluster, name))?.id;
  if (id) {
    await requireSpare({ cluster, servers: members.servers }, id);
  }
  return id;
}

/** The steps of a recorded removal, each safe to repeat. Returns whether the node could be told. */
export async function carryOut({ api, cluster, members }: Remover, removal: Removal): Promise<boolean> {
  const { name, because, requestedBy } = removal;
  // First, since etcd reaches a peer by the name that the roster keeps in the hosts file.
  if (removal.etcdId) {
    await removeEtcdMember({ cluster, servers: members.servers }, name, removal.etcdId);
  }
  const member = members.find(name);
  const told = member?.publicKey === removal.publicKey && (await tell(cluster, member, removal));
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

function tell(
  cluster: ClusterRecord,
  member: Member,
  { because, requestedBy, publicKey, stopPods }: Removal,
): Promise<boolean> {
  const call = { path: RETIRE_PATH, body: { because, requestedBy, publicKey, stopPods }, timeout: 3 * SECOND };
  return succeeds(callMember(cluster, member, call));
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
