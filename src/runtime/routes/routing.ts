import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import * as z from 'zod';
import { jsonIn } from '../../base/data.ts';
import { BadInput, Failure, messageOf } from '../../base/errors.ts';
import { readLimited, TooLarge } from '../../base/input.ts';
import { untilAborted } from '../../base/tasks.ts';
import { FinalRefusal, Refusal, Throttled } from './call.ts';
import type { Call, Handler } from './route.ts';

/** The caller on a socket that is root's alone. */
export const ROOT: Omit<Call, 'signal'> = { remoteAddress: '', publicKey: undefined, caller: undefined };

export function findHandler(handlers: readonly Handler[], request: IncomingMessage): Handler | undefined {
  const [path] = (request.url ?? '').split('?');
  return handlers.find(({ route }) => route.method === request.method && route.path === path);
}

function sendJson(response: ServerResponse, status: number, value: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value ?? {}));
}

/** Turns a caller away without reading what it has to say. */
export function turnAway(response: ServerResponse, status: number, error: string): void {
  response.setHeader('connection', 'close');
  sendJson(response, status, { error });
}

/** Reads the body, runs the handler, and sends its result or its error. */
export async function answer(
  exchange: { readonly request: IncomingMessage; readonly response: ServerResponse; readonly limit: number },
  { route, handle }: Handler,
  from: Omit<Call, 'signal'>,
): Promise<void> {
  const { request, response, limit } = exchange;
  const gone = new AbortController();
  response.once('close', () => gone.abort());
  try {
    // Leaving the loop early must not destroy the request, or the refusal could not be sent.
    const bytes = await readLimited(request.iterator({ destroyOnReturn: false }), limit, 'the request');
    const query = new URL(request.url ?? '', 'http://daemon').searchParams;
    const asked = route.request.safeParse(route.method === 'GET' ? Object.fromEntries(query) : parseBody(bytes));
    if (!asked.success) {
      throw new BadInput(`the request is not valid: ${z.prettifyError(asked.error).slice(0, 1000)}`);
    }
    sendJson(response, 200, await handle(asked.data, { ...from, signal: gone.signal }));
  } catch (error) {
    if (error instanceof TooLarge) {
      turnAway(response, 413, error.message);
    } else {
      sendError(response, error);
    }
  }
}

export function sendError(response: ServerResponse, error: unknown): void {
  sendJson(response, statusOf(error), {
    error: messageOf(error),
    fix: error instanceof Failure ? error.fix : undefined,
  });
}

function statusOf(error: unknown): number {
  if (error instanceof Refusal) {
    return error instanceof FinalRefusal ? 409 : 403;
  }
  if (error instanceof Throttled) {
    return 429;
  }
  return error instanceof BadInput ? 400 : 503;
}

function parseBody(bytes: Buffer): unknown {
  const body = bytes.length > 0 ? jsonIn(bytes.toString()) : {};
  if (body === undefined) {
    throw new BadInput('the request is not JSON');
  }
  return body;
}

export async function closeOnAbort(server: Server, signal: AbortSignal): Promise<void> {
  await untilAborted(signal);
  server.close();
  server.closeAllConnections();
}
