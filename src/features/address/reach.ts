import { succeeds } from '../../base/errors.ts';
import type { Member } from '../../runtime/members.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { seenFrom } from './routes.ts';

const WITNESSES = 8;

/** Whether some member answers a call from this address, and sees that address as its source. Servers are asked first. */
export function reachesCluster(
  cluster: { readonly clusterName: string },
  members: readonly Member[],
  from: string,
  signal?: AbortSignal,
): Promise<boolean> {
  const ask = async (member: Member): Promise<void> => {
    const seen = await callMember(cluster, member, seenFrom, {}, { from, signal }).catch((error: unknown) => {
      // The release before this one lacks the route, and its refusal shows that packets get there and back.
      return error instanceof Refusal ? { address: from } : Promise.reject(error);
    });
    return seen.address === from ? undefined : Promise.reject(new Error('the call went through NAT'));
  };
  const witnesses = members.toSorted((one, other) => Number(other.role === 'server') - Number(one.role === 'server'));
  return succeeds(Promise.any(witnesses.slice(0, WITNESSES).map(ask)));
}
