import type { Member } from '../../runtime/members.ts';
import { Refusal, Unavailable } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { hello } from '../../runtime/routes/common.ts';
import type { ClusterRecord } from '../../runtime/state.ts';

/** A worker has no such route, and its refusal proves its name as well as an answer would. */
export function daemonAnswers(cluster: ClusterRecord, member: Member, timeout: number): Promise<boolean> {
  return callMember(cluster, member, hello, {}, { timeout }).then(
    () => true,
    (error: unknown) => error instanceof Refusal || error instanceof Unavailable,
  );
}
