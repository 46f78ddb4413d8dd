import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { createProber } from './probes.ts';

type Reply = number | 'never';

async function ask(replies: { readonly live: Reply; readonly ready: Reply }) {
  const answer = (reply: Reply, response: ServerResponse): void =>
    void (reply !== 'never' && response.writeHead(reply).end('[+]ping ok\n[-]etcd failed: reason withheld\n'));
  const server = createServer(({ url }, response) => answer(url === '/livez' ? replies.live : replies.ready, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const prober = createProber({ kind: 'http', live: `${base}/livez`, ready: `${base}/readyz` });
  onTestFinished(() => {
    prober.close();
    server.close().closeAllConnections();
  });
  return prober.ask(2000, new AbortController().signal);
}

test.each<[Reply, Reply, string, string]>([
  [200, 200, 'ready', ''],
  [200, 500, 'unready', '/readyz answers 500: etcd failed'],
  [200, 'never', 'unready', 'its readiness check takes longer than 2s'],
  [401, 401, 'unready', 'answers 401'],
  [500, 500, 'failing', 'etcd failed'],
  ['never', 'never', 'silent', 'no answer within 2s'],
])('liveness %s with readiness %s is %s', async (live, ready, kind, reason) => {
  expect(await ask({ live, ready })).toEqual({ kind, reason: expect.stringContaining(reason) });
});
