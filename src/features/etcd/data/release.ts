import * as z from 'zod';
import type { EtcdMember } from '../../../base/clients/etcd.ts';
import { etcdPeerUrl } from '../../../model/names.ts';
import { recordEvent } from '../../../runtime/events.ts';
import { Refusal } from '../../../runtime/routes/call.ts';
import { quorumOf } from '../members/quorum.ts';
import { removeEtcdMember, type Servers } from '../members/remove.ts';
import { localEtcd } from '../report.ts';
import { judgeReadings, type Reading, readAll, type Witness } from './compare.ts';

/** On the server that is to start over. */
export const REJOIN_PATH = '/v1/etcd/rejoin';
/** On another server, which takes the caller's member out. */
export const RELEASE_PATH = '/v1/etcd/release';

export const releaseRequest = z.object({ checkOnly: z.boolean(), requestedBy: z.string().max(300) });

/** Why a server must keep its data, if it must. `others` are the readings of the other voters that answered. */
export function objectionToRejoining(name: string, others: readonly Reading[], voters: number): string | undefined {
  const needed = quorumOf(voters);
  if (others.length < needed) {
    const well = others.map((each) => each.name).join(', ') || 'none';
    return `${name} may hold the only good copy: a quorum without it takes ${needed} servers, and those that are well are: ${well}`;
  }
  const comparison = judgeReadings(others, voters);
  if (comparison.kind === 'split') {
    return `${name} may hold the only good copy, since the others disagree: ${comparison.evidence}`;
  }
  return undefined;
}

export const REJOIN_REFUSED_FIX =
  'Bring the other servers back, or rejoin the one that is wrong. If only one server has good data, stop the others and run "holdfast recover" on it.';

/**
 * Takes a server's member out of etcd, so that it can enter afresh. Safe to repeat. It uses no API, and nothing that a
 * CORRUPT alarm refuses: changes of membership and of alarms pass it.
 */
export async function releaseMember(
  servers: Servers,
  witnesses: readonly Witness[],
  { name, checkOnly, requestedBy }: z.output<typeof releaseRequest> & { readonly name: string },
): Promise<object> {
  const etcd = await localEtcd();
  await etcd.confirmQuorum();
  const members = await etcd.members();
  const isLeaving = ({ peerUrls }: EtcdMember): boolean => peerUrls.includes(etcdPeerUrl(servers.cluster, name));
  const voters = members.filter(({ isLearner }) => !isLearner);
  const others = await readAll(witnesses.filter((witness) => witness.name !== name));
  const objection = objectionToRejoining(name, others, voters.length);
  if (objection) {
    throw new Refusal(objection, { fix: REJOIN_REFUSED_FIX });
  }
  if (checkOnly) {
    return {};
  }
  const leaving = members.find(isLeaving);
  if (leaving) {
    await removeEtcdMember(servers, name, leaving.id);
    const message = `took ${name} out of etcd, to enter again with a fresh copy of the data`;
    await recordEvent({ component: 'etcd', action: 'released', message, requestedBy });
  }
  // etcd may blame the wrong member, or none. So an alarm stays only for one that was not just found to be sound.
  const comparison = judgeReadings(others, voters.length);
  const sound = others.filter((each) => comparison.kind !== 'outvoted' || !comparison.odd.includes(each.name));
  const doubtful = voters.filter((each) => each !== leaving && !sound.some(({ memberId }) => memberId === each.id));
  for (const alarm of await etcd.alarms()) {
    if (alarm.alarm === 'CORRUPT' && !doubtful.some(({ id }) => id === alarm.memberId)) {
      await etcd.disarm(alarm);
      const message = `cleared etcd's CORRUPT alarm, since ${name} is out and the other members agree`;
      await recordEvent({ component: 'etcd', action: 'alarm-cleared', message, requestedBy });
    }
  }
  return {};
}
