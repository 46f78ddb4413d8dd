import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { DAY, Timeout } from '../time.ts';
import { Cri } from './cri.ts';
import { encodeMessage, Message } from './protobuf.ts';

async function runtimeThat(handle: (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => void): Promise<Cri> {
  const folder = await mkdtemp(join(tmpdir(), 'cri-'));
  const server = createServer().on('stream', (stream, headers) =>
    handle(
      stream.on('error', () => {}),
      headers,
    ),
  );
  await once(server.listen(join(folder, 'socket')), 'listening');
  const cri = new Cri(join(folder, 'socket'));
  onTestFinished(async () => {
    cri.close();
    server.close();
    await rm(folder, { recursive: true });
  });
  return cri;
}

test('a call that never returns ends at its deadline', async () => {
  const cri = await runtimeThat(() => {});
  await expect(cri.conditions({ timeout: 50 })).rejects.toThrow(Timeout);
});

test("a refusal carries the runtime's words and status", async () => {
  const cri = await runtimeThat((stream) =>
    stream.respond({ 'grpc-status': 5, 'grpc-message': 'no%20such' }, { endStream: true }),
  );
  await expect(cri.containerStatus('a')).rejects.toMatchObject({
    status: 5,
    message: expect.stringContaining('no such'),
  });
});

test("a grace period of days fits gRPC's eight digits", async () => {
  const cri = await runtimeThat((stream, headers) =>
    stream.respond({ 'grpc-status': 2, 'grpc-message': headers['grpc-timeout'] }, { endStream: true }),
  );
  await expect(cri.stopContainer('a', 2 * DAY)).rejects.toThrow(/: 172810S$/);
  await expect(cri.stopContainer('a', 0)).rejects.toThrow(/: 10000m$/);
});

test('a missing socket fails at once', async () => {
  await expect(new Cri(join(tmpdir(), 'no-such-folder/socket')).conditions()).rejects.toMatchObject({ code: 'ENOENT' });
});

test('a message reads back as it was written', () => {
  const property = fc.property(fc.string({ unit: 'grapheme' }), fc.maxSafeInteger(), (text, number) => {
    const message = new Message(encodeMessage({ 1: text, 20: { 3: number } }));
    expect([message.text(1), message.message(20).number(3), message.text(9)]).toEqual([text, number, '']);
  });
  fc.assert(property, { seed: 3 });
});
