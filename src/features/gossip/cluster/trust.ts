import { address, nodeName } from '../../../model/config/values.ts';
import type { Member } from '../../../runtime/members.ts';
import { canonicalHost } from '../wire/endpoint.ts';
import type { Alive } from '../wire/messages.ts';
import { isSignedBy, readClaim } from './claim.ts';

/**
 * Whether a gossiped member may be listed. A name in the address book needs its key's signature. Any other name may
 * have joined while this node could not read the roster; it is listed, and reaches no file and no answer.
 */
export function isCredible(clusterId: string, member: Alive, known: Member | undefined): boolean {
  const claim = readClaim(member);
  if (!claim) {
    return false;
  }
  const unmoved = known !== undefined && canonicalHost(known.address) === claim.address;
  if (!unmoved && !address.safeParse(claim.address).success) {
    return false;
  }
  if (!known) {
    return nodeName.safeParse(claim.name).data === claim.name;
  }
  const current = unmoved || claim.generation > known.generation;
  return current && claim.role === known.role && isSignedBy(clusterId, member, known.publicKey);
}
