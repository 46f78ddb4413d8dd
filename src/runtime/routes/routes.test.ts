import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { Failure } from '../../base/errors.ts';
import { type Callee, callRoute, FinalRefusal, Refusal, Unavailable } from './call.ts';
import { type Handler, handle, route } from './route.ts';
import { answer } from './routing.ts';

const shapes = { request: z.object({ word: z.string() }), answer: z.object({ length: z.int() }) };
const get = route({ method: 'GET', path: '/v1/length', ...shapes });
const post = route({ method: 'POST', path: '/v1/length', ...shapes });

async function listen(listener: RequestListener): Promise<Callee> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  return { name: 'server2', at: (path) => ({ url: `http://127.0.0.1:${port}${path}` }) };
}

function serve(handler: Handler): Promise<Callee> {
  const from = { remoteAddress: '', publicKey: undefined, caller: undefined };
  return listen((request, response) => void answer({ request, response, limit: 100 }, handler, from));
}

test.each([get, post])('a $method carries its request whole, and drops fields that are unknown', async (each) => {
  const callee = await serve(handle(each, async ({ word }) => ({ length: word.length, later: true })));
  expect(await callRoute(callee, each, { word: 'a?b&c=é #' })).toEqual({ length: 9 });
});

test('a request that is malformed or too large is refused before the handler runs', async () => {
  const callee = await serve(handle(post, () => expect.unreachable()));
  await expect(callRoute(callee, post, { word: 1 } as never)).rejects.toThrow(/not valid.*word/s);
  await expect(callRoute(callee, post, { word: 'x'.repeat(200) })).rejects.toThrow(Refusal);
});

test.each([
  [Refusal, Refusal],
  [FinalRefusal, FinalRefusal],
  [Failure, Unavailable],
])("a handler's error reaches the caller with its fix", async (Thrown, Caught) => {
  const callee = await serve(handle(post, () => Promise.reject(new Thrown('no', { fix: 'Ask later.' }))));
  const error = await callRoute(callee, post, { word: '' }).catch((caught) => caught);
  expect(error).toBeInstanceOf(Caught);
  expect(error).toMatchObject({ message: 'no', fix: 'Ask later.' });
});

test.each([
  [200, '{"length":"9"}', 'server2 gave a malformed answer to /v1/length (length: '],
  [200, 'null', 'server2 gave a malformed answer to /v1/length (the whole: '],
  [200, '<html>', 'server2 gave a malformed answer to /v1/length (it is not JSON)'],
  [502, '{"error":{}}', "server2 gave an answer that is not holdfast's (HTTP 502)"],
])('the answer %i %s names its node', async (status, body, message) => {
  const callee = await listen((_, response) => response.writeHead(status).end(body));
  await expect(callRoute(callee, get, { word: '' })).rejects.toThrow(message);
});
