import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Timeout } from '../../base/time.ts';
import { ProbeConnection, parseReply } from './probe-connection.ts';

test.each([
  'HTTP/1.1 500 Oops\r\nContent-Length: 7\r\n\r\nab\r\n0\r\n',
  'HTTP/1.1 500 Oops\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n5\r\n\r\n0\r\n\r\n0\r\n\r\n',
])('an answer counts only once all of it has come: %j', (text) => {
  for (let length = 0; length < text.length; length++) {
    expect(parseReply(text.slice(0, length), true)).toBeUndefined();
  }
  expect(parseReply(text, false)).toEqual({ status: 500, body: 'ab\r\n0\r\n' });
});

test('an answer with no length ends with its connection, and other protocols are refused', () => {
  expect(parseReply('HTTP/1.0 200 OK\r\n\r\nok', false)).toBeUndefined();
  expect(parseReply('HTTP/1.0 200 OK\r\n\r\nok', true)).toEqual({ status: 200, body: 'ok' });
  expect(() => parseReply('SSH-2.0\r\n\r\n', false)).toThrow('not HTTP');
  expect(() => parseReply('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-5\r\n', false)).toThrow('not HTTP');
});

async function connectTo(listener: RequestListener): Promise<ProbeConnection> {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return new ProbeConnection(`http://127.0.0.1:${(server.address() as AddressInfo).port}/healthz?verbose`);
}

test('one connection serves every probe', async () => {
  const connection = await connectTo(({ url, socket }, response) => response.end(`${url} ${socket.remotePort}`));
  const first = await connection.get(undefined, 5000);
  expect(first).toEqual({ status: 200, body: expect.stringMatching(/^\/healthz\?verbose \d+$/) });
  expect(await connection.get(undefined, 5000)).toEqual(first);
});

test('a late answer is not taken for that of the next probe', async () => {
  let answerLate: (() => void) | undefined;
  const connection = await connectTo((_, response) => {
    if (answerLate) {
      answerLate();
      response.writeHead(500).end('fresh');
    }
    answerLate = () => response.end('stale');
  });
  await expect(connection.get(undefined, 500)).rejects.toThrow(Timeout);
  expect(await connection.get(undefined, 5000)).toEqual({ status: 500, body: 'fresh' });
});

test('a hang-up and an endless answer fail at once', async () => {
  const hangingUp = await connectTo(({ socket }) => socket.destroy());
  await expect(hangingUp.get(undefined, 60_000)).rejects.toThrow('it closed the connection');
  const endless = await connectTo((_, response) => response.write('x'.repeat(2 ** 21)));
  await expect(endless.get(undefined, 60_000)).rejects.toThrow('larger than the limit');
});
