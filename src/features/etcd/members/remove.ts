import { type Etcd, type EtcdMember, isNotYet, type MemberId } from '../../../base/clients/etcd.ts';
import { messageOf } from '../../../base/errors.ts';
import { retry } from '../../../base/retry.ts';
import { SECOND } from '../../../base/time.ts';
import { etcdPeerUrl } from '../../../model/names.ts';
import type { MemberBook } from '../../../runtime/members.ts';
import { Refusal } from '../../../runtime/routes/call.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import type { ClusterRecord } from '../../../runtime/state.ts';
import { askForEtcdReport, localEtcd } from '../report.ts';
import { handOver } from '../routes.ts';
import { objectionToRemoving, type Voter } from './quorum.ts';

export interface Servers {
  readonly cluster: ClusterRecord;
  readonly members: MemberBook;
}

/** A member has no name until it first starts, but it always has its peer URL. */
export function belongsTo(cluster: ClusterRecord, member: EtcdMember, name: string): boolean {
  return member.peerUrls.includes(etcdPeerUrl(cluster, name));
}

/** etcd lists members from its own copy. After a linearizable read, that copy is current. */
export async function currentMembers(timeout?: number): Promise<{ etcd: Etcd; members: EtcdMember[] }> {
  const etcd = await localEtcd(timeout);
  await etcd.confirmQuorum();
  return { etcd, members: await etcd.members() };
}

export async function findEtcdMember(cluster: ClusterRecord, name: string): Promise<EtcdMember | undefined> {
  const etcd = await localEtcd();
  const find = async () => (await etcd.members()).find((member) => belongsTo(cluster, member, name));
  // etcd lists members from its own copy. Missing one that was added lately would leave a voter with no server.
  return (await find()) ?? etcd.confirmQuorum().then(find);
}

/** Throws a Refusal if etcd cannot do without this member. Each voter is asked; one that is silent counts as down. */
export async function requireSpare({ cluster, members: { servers } }: Servers, id: MemberId): Promise<void> {
  const members = (await (await localEtcd()).members()).filter(({ isLearner }) => !isLearner);
  const leaving = members.find((member) => member.id === id);
  if (!leaving) {
    return;
  }
  const voters = members.map(async (member): Promise<Voter> => {
    const server = servers.find(({ name }) => belongsTo(cluster, member, name));
    const report = server && (await askForEtcdReport(cluster, server).catch(() => undefined));
    return { name: member.name, healthy: report?.state === 'in-quorum' };
  });
  const objection = objectionToRemoving(leaving.name, await Promise.all(voters));
  if (objection) {
    throw new Refusal(objection.reason, { fix: objection.fix });
  }
}

/** Safe to repeat. etcd itself refuses a removal that would cost its quorum, which covers two that race. */
export async function removeEtcdMember(
  { cluster, members: { servers } }: Servers,
  name: string,
  id: MemberId,
): Promise<void> {
  const etcd = await localEtcd();
  const { leaderId, memberId } = await etcd.status();
  const server = servers.find((each) => each.name === name);
  if (server && leaderId === id) {
    // This only spares the cluster an election, so its failure stops nothing.
    await callMember(cluster, server, handOver, { to: memberId }).catch(() => {});
  }
  // When another server has just removed the member, the next attempt finds nothing to do.
  const mayPass = (error: unknown): boolean => isNotYet(error) || messageOf(error).includes('member not found');
  await retry({ timeout: 20 * SECOND, when: mayPass }, async () => {
    if ((await etcd.members()).some((member) => member.id === id)) {
      await etcd.remove(id);
    }
  });
}
