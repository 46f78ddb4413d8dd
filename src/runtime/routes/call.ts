import { ConnectionError, type RequestOptions, request } from '../../base/clients/http.ts';
import { Failure } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';

export interface RouteCall {
  readonly path: string;
  /** Sent as JSON. With a body the call is a POST, and without one a GET. */
  readonly body?: object | undefined;
  /** Five seconds by default. */
  readonly timeout?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** A daemon's "no". Any other error of a route means "not now", and may pass. */
export class Refusal extends Failure {}

/** A daemon answered that it cannot do this at present. */
export class Unavailable extends Failure {}

export class DaemonDown extends Failure {}

export async function callRoute<T>(target: RequestOptions, call: RouteCall): Promise<T> {
  const { status, body } = await request({
    ...target,
    method: call.body ? 'POST' : 'GET',
    body: call.body && JSON.stringify(call.body),
    timeout: call.timeout ?? 5 * SECOND,
    signal: call.signal,
  });
  const answer = parseAnswer(body);
  if (status === 200 && answer !== undefined) {
    return answer as T;
  }
  const { error = `an answer that is not holdfast's (HTTP ${status})`, fix } = (answer ?? {}) as Record<string, string>;
  throw status >= 400 && status < 500 && status !== 429 ? new Refusal(error, { fix }) : new Unavailable(error, { fix });
}

function parseAnswer(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

/** Calls this node's daemon on its socket. */
export async function callDaemon<T>(call: RouteCall): Promise<T> {
  try {
    return await callRoute({ socketPath: paths.socket, path: call.path }, call);
  } catch (cause) {
    if (!(cause instanceof ConnectionError) || cause.code === 'EACCES') {
      throw cause;
    }
    throw new DaemonDown('the holdfast daemon is not running', { cause, fix: 'See "systemctl status holdfast".' });
  }
}
