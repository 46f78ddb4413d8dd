import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { type Container, Cri } from '../../../base/clients/cri.ts';
import { portOf, runPreStop } from './pre-stop.ts';
import { precedenceOf } from './precedence.ts';
import { planPods } from './terminate.ts';

function container(uid: string, name: string, namespace = 'default'): Container {
  const id = `${uid}-${name}`;
  return { id, sandboxId: `${uid}-sandbox`, name, state: 'running', pod: { namespace, name: uid, uid }, grace: 0 };
}

test('priority makes a pod critical, and its namespace does only if the API never told of it', () => {
  const running = [
    container('storage', 'main'),
    container('highest-of-users', 'main'),
    container('plain', 'main', 'kube-system'),
    container('untold', 'main', 'kube-system'),
    container('untold-too', 'main'),
  ];
  const known = [
    precedenceOf('storage', { priority: 2_000_000_000 }),
    precedenceOf('highest-of-users', { priority: 1_000_000_000 }),
    precedenceOf('plain', {}),
  ];
  expect(planPods(running, known).map(({ critical }) => critical)).toEqual([true, false, false, true, false]);
});

test('sidecars stop after the main containers, the last one first', () => {
  const running = ['proxy', 'web', 'sandbox', 'logs', 'worker'].map((name) => container('pod', name));
  const always = (name: string) => ({ name, restartPolicy: 'Always' });
  const known = precedenceOf('pod', { initContainers: [always('proxy'), { name: 'migrate' }, always('logs')] });
  const turns = planPods(running, [known])[0]?.turns.map((turn) => turn.map(({ name }) => name));
  expect(turns).toEqual([['web', 'worker'], ['logs'], ['proxy']]);
});

test("a hook's port is a number, or the name of one of the container's", () => {
  const ports = '[{"containerPort":53},{"name":"admin","containerPort":9901}]';
  expect([portOf(80), portOf('81', ports), portOf('admin', ports)]).toEqual([80, 81, 9901]);
  expect(() => portOf('web', ports)).toThrow('no port named web');
});

test('an HTTP hook sends its path and headers, and one that gets no whole answer can be ended', async () => {
  const seen: unknown[] = [];
  const ending = new AbortController();
  const server = createServer((request, response) => {
    seen.push([request.url, request.headers['x-reason']]);
    if (request.url === '/stall') {
      response.write('part', () => ending.abort());
    } else {
      response.end();
    }
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const call = (path: string): Promise<void> => {
    const httpGet = { host: '127.0.0.1', port, path, httpHeaders: [{ name: 'X-Reason', value: 'stop' }] };
    const hooked = { ...container('pod', 'web'), preStop: JSON.stringify({ httpGet }) };
    return runPreStop(new Cri('/nonexistent'), hooked, 10_000, ending.signal);
  };
  await call('drain now?wait=1');
  expect(seen).toEqual([['/drain%20now?wait=1', 'stop']]);
  await expect(call('/stall')).rejects.toThrow('abort');
});
