import { Agent } from 'node:https';
import { SECOND } from '../../base/time.ts';
import { type AnswerOf, type Callee, callRoute } from '../../runtime/routes/call.ts';
import { daemonUrl } from '../../runtime/routes/call-peer.ts';
import { hello } from '../../runtime/routes/common.ts';

/** Asks a host for its authority and its time, trusting nothing and telling it nothing. */
export function sayHello(address: string, signal?: AbortSignal): Promise<AnswerOf<typeof hello>> {
  // With no list of authorities, Node would parse all its public ones.
  const agent = new Agent({ rejectUnauthorized: false, ca: [] });
  const host: Callee = { name: address, at: (path) => ({ url: daemonUrl(address, path), agent, limit: 65_536 }) };
  return callRoute(host, hello, {}, { timeout: 3 * SECOND, signal });
}
