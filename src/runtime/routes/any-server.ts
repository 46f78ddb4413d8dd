import { messageOf } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import type { Member } from '../members.ts';
import type { AnswerOf, RequestOf } from './call.ts';
import { FinalRefusal, Refusal, Unavailable } from './call.ts';
import { callServer, type PeerOptions } from './call-peer.ts';
import { hello } from './common.ts';
import type { Route } from './route.ts';

const CHECK_LIMIT = 4 * SECOND;

interface AnyServerOptions extends PeerOptions {
  readonly check?: Route;
}

/**
 * Makes a call that any server can answer. All are first asked for `check` at once, so that a dead one costs no
 * time; the call then goes to those that answer, quickest first. If none agrees, this throws a refusal if there was
 * one, and otherwise what went wrong with each.
 */
export async function askAnyServer<R extends Route>(
  servers: readonly Member[],
  route: R,
  request: RequestOf<R>,
  { check: checkRoute = hello, ...options }: AnyServerOptions = {},
): Promise<AnswerOf<R>> {
  const errors = new Map<Member, unknown>();
  const check = async (server: Member): Promise<Member> => {
    await callServer(server, checkRoute, {}, { ...options, timeout: CHECK_LIMIT }).catch((error: unknown) =>
      errors.set(server, error),
    );
    return server;
  };
  const untried = new Map(servers.map((server) => [server, check(server)]));
  while (untried.size > 0) {
    const server = await Promise.race(untried.values());
    untried.delete(server);
    if (!errors.has(server)) {
      try {
        return await callServer(server, route, request, options);
      } catch (error) {
        if (error instanceof FinalRefusal) {
          throw error;
        }
        errors.set(server, error);
      }
    }
  }
  const reasons = [...errors].map(([{ name }, error]) => `${name}: ${messageOf(error)}`);
  const refusal = [...errors.values()].find((error) => error instanceof Refusal);
  throw refusal ?? new Unavailable(reasons.join('; ') || 'no server is known');
}
