import { Agent } from 'node:https';
import { SECOND } from '../../base/time.ts';
import { callRoute } from '../../runtime/routes/call.ts';
import { daemonUrl } from '../../runtime/routes/call-peer.ts';
import { type Hello, helloSchema, PATHS } from './protocol.ts';

/** Asks a host for its authority and its time, trusting nothing and telling it nothing. */
export async function sayHello(address: string, signal?: AbortSignal): Promise<Hello> {
  const target = {
    url: daemonUrl(address, PATHS.hello),
    // With no list of authorities, Node would parse all its public ones.
    agent: new Agent({ rejectUnauthorized: false, ca: [] }),
    limit: 65_536,
  };
  return helloSchema.parse(await callRoute(target, { path: PATHS.hello, timeout: 3 * SECOND, signal }));
}
