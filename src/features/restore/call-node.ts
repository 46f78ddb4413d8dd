import { Agent } from 'node:https';
import type { Member } from '../../runtime/members.ts';
import { type AnswerOf, callRoute, type RequestOf } from '../../runtime/routes/call.ts';
import { daemonUrl } from '../../runtime/routes/call-peer.ts';
import type { Route } from '../../runtime/routes/route.ts';

export type Host = Pick<Member, 'name' | 'address'>;

// A notice proves itself and holds no secret, so the channel need not: a node whose certificate ran out is reached too.
const agent = new Agent({ rejectUnauthorized: false });

/** Undefined from a node that is down, or from whatever has its address now. */
export function callNode<R extends Route>(
  { name, address }: Host,
  route: R,
  request: RequestOf<R>,
  signal?: AbortSignal,
): Promise<AnswerOf<R> | undefined> {
  const at = (path: string): { url: string; agent: Agent } => ({ url: daemonUrl(address, path), agent });
  return callRoute({ name, at }, route, request, { signal }).catch(() => undefined);
}
