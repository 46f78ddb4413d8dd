import * as z from 'zod';
import { type RequestOptions, request as send } from '../../base/clients/http.ts';
import { jsonIn } from '../../base/data.ts';
import { Failure } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import type { Frozen, Route } from './route.ts';

/** A daemon's "no". Any other error of a route means "not now", and may pass. */
export class Refusal extends Failure {}

/** A "no" that every other server would give too. Release 0.1 takes its status, 409, for a plain refusal. */
export class FinalRefusal extends Refusal {}

/** A daemon answered that it cannot do this at present, or what a node depends on failed in a way that may pass. */
export class Unavailable extends Failure {}

/** Thrown in a daemon for a caller that is over its rate. */
export class Throttled extends Failure {}

/** A daemon answered with something other than its route's answer. */
export class Malformed extends Unavailable {}

/** Whether a daemon said that it has no such route, as one of an earlier release does. */
export function lacksRoute(error: unknown): boolean {
  return error instanceof Refusal && error.message.endsWith('does not offer this');
}

export type RequestOf<R extends Route> = Frozen<z.input<R['request']>>;
export type AnswerOf<R extends Route> = z.output<R['answer']>;

export interface CallOptions {
  /** In place of the route's own. */
  readonly timeout?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface Callee {
  /** For errors, such as "server2". */
  readonly name: string;
  readonly at: (path: string) => RequestOptions;
}

const errorSchema = z.object({ error: z.string(), fix: z.string().optional() });

export async function callRoute<R extends Route>(
  callee: Callee,
  route: R,
  request: RequestOf<R>,
  options: CallOptions = {},
): Promise<AnswerOf<R>> {
  const isPost = route.method === 'POST';
  const { status, body } = await send({
    ...callee.at(isPost ? route.path : withQuery(route.path, request as object)),
    method: route.method,
    body: isPost ? JSON.stringify(request) : undefined,
    timeout: options.timeout ?? route.timeout ?? 5 * SECOND,
    signal: options.signal,
  });
  const json = jsonIn(body.toString());
  if (status !== 200) {
    const stranger = `${callee.name} gave an answer that is not holdfast's (HTTP ${status})`;
    const { error = stranger, fix } = errorSchema.safeParse(json).data ?? {};
    const Refused = status === 409 ? FinalRefusal : Refusal;
    throw new (status >= 400 && status < 500 && status !== 429 ? Refused : Unavailable)(error, { fix });
  }
  const answer = route.answer.safeParse(json);
  if (!answer.success) {
    const [issue] = answer.error.issues;
    const flaw = json === undefined ? 'it is not JSON' : `${issue?.path.join('.') || 'the whole'}: ${issue?.message}`;
    throw new Malformed(`${callee.name} gave a malformed answer to ${route.path} (${flaw})`);
  }
  return answer.data as AnswerOf<R>;
}

function withQuery(path: string, request: object): string {
  const given = Object.entries(request).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
