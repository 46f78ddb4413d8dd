// For commands only. Inside the daemon, one feature reaches another through `context.use`.
import { ConnectionError } from '../../base/clients/http.ts';
import { Failure } from '../../base/errors.ts';
import { paths } from '../../model/paths.ts';
import { type AnswerOf, type Callee, type CallOptions, callRoute, type RequestOf } from './call.ts';
import type { Route } from './route.ts';

export class DaemonDown extends Failure {}

const DAEMON: Callee = { name: "this node's daemon", at: (path) => ({ socketPath: paths.socket, path }) };

export async function callDaemon<R extends Route>(
  route: R,
  request: RequestOf<R>,
  options?: CallOptions,
): Promise<AnswerOf<R>> {
  try {
    return await callRoute(DAEMON, route, request, options);
  } catch (cause) {
    if (!(cause instanceof ConnectionError) || cause.code === 'EACCES') {
      throw cause;
    }
    throw new DaemonDown('the holdfast daemon is not running', { cause, fix: 'See "systemctl status holdfast".' });
  }
}
