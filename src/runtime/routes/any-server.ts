import { messageOf } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { callServer, type PeerCall } from '../clients.ts';
import type { Member } from '../members.ts';
import { Refusal, Unavailable } from './call.ts';

/** Every daemon answers this, to anyone. */
export const HELLO_PATH = '/v1/hello';
const CHECK_LIMIT = 4 * SECOND;

/**
 * Makes a call that any server can answer. All are first asked for `checkPath` at once, so that a dead one costs no
 * time; the call then goes to those that answer, quickest first. If none agrees, this throws a refusal if there was
 * one, and otherwise what went wrong with each.
 */
export async function askAnyServer<T>(
  servers: readonly Member[],
  call: PeerCall,
  checkPath: string = HELLO_PATH,
): Promise<T> {
  const errors = new Map<Member, unknown>();
  const check = async (server: Member): Promise<Member> => {
    const { from, proof, signal } = call;
    await callServer(server.address, { path: checkPath, timeout: CHECK_LIMIT, from, proof, signal }).catch(
      (error: unknown) => errors.set(server, error),
    );
    return server;
  };
  const untried = new Map(servers.map((server) => [server, check(server)]));
  while (untried.size > 0) {
    const server = await Promise.race(untried.values());
    untried.delete(server);
    if (!errors.has(server)) {
      try {
        return await callServer<T>(server.address, call);
      } catch (error) {
        errors.set(server, error);
      }
    }
  }
  const reasons = [...errors].map(([{ name }, error]) => `${name}: ${messageOf(error)}`);
  const refusal = [...errors.values()].find((error) => error instanceof Refusal);
  throw refusal ?? new Unavailable(reasons.join('; ') || 'no server is known');
}
