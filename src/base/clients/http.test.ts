import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import { lines, request, retryAfter, stream } from './http.ts';

async function serve(listener: RequestListener): Promise<{ url: string; close(): void }> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = (): void => void server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) {
    all.push(item);
  }
  return all;
}

it('gives any status as a result', async () => {
  const { url } = await serve((incoming, response) => incoming.pipe(response.writeHead(418)));
  const { status, body } = await request({ url, method: 'POST', body: 'héllo' });
  expect([status, body.toString()]).toEqual([418, 'héllo']);
});

it('words a refused connection plainly, and keeps its code', async () => {
  const { url, close } = await serve(() => {});
  close();
  await expect(request({ url })).rejects.toMatchObject({
    code: 'ECONNREFUSED',
    message: expect.stringContaining('nothing is listening'),
  });
});

it('holds the deadline and the size limit against a body that never ends', async () => {
  const { url } = await serve((_, response) => response.write('x'.repeat(2048)));
  await expect(request({ url, timeout: 50 })).rejects.toThrow('did not finish within 50ms');
  await expect(request({ url, limit: 1024 })).rejects.toThrow('larger than the limit of 1 KiB');
  await expect(collect((await stream({ url, idleTimeout: 50 })).body)).rejects.toMatchObject({ code: 'ETIMEDOUT' });
});

it('does not take a body that was cut off for a whole one', async () => {
  const { url } = await serve((_, response) => response.write('half', () => response.destroy()));
  await expect(request({ url })).rejects.toMatchObject({ code: 'ECONNRESET' });
});

it('splits lines the same however the bytes arrive', async () => {
  const line = fc.string({ unit: 'grapheme', minLength: 1 }).filter((text) => !text.includes('\n'));
  const property = fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 9 }), async (texts, size) => {
    const bytes = Buffer.from(texts.join('\n'));
    async function* chunks(): AsyncIterable<Buffer> {
      for (let start = 0; start < bytes.length; start += size) {
        yield bytes.subarray(start, start + size);
      }
    }
    expect(await collect(lines(chunks()))).toEqual(texts);
  });
  await fc.assert(property, { seed: 6 });
});

it.each([
  ['3', 3000],
  ['3600', 10_000],
  ['Thu, 01 Jan 1970 00:00:05 GMT', 4000],
  ['Thu, 01 Jan 1970 00:00:00 GMT', 0],
  ['soon', undefined],
  [undefined, undefined],
])('reads Retry-After: %s as %s ms', (value, wait) => {
  expect(retryAfter({ 'retry-after': value }, 10_000, 1000)).toBe(wait);
});
