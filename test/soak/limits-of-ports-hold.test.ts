// The manual's limits on connections, tried on the real listeners. Quick ones are in test/programs/network/port-limits.test.ts.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { type AddressInfo, connect, createServer as createPlainServer, type Socket } from 'node:net';
import { join } from 'node:path';
import dns from 'dns-packet';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runCommand } from '../../src/base/command.ts';
import { MiB } from '../../src/base/input.ts';
import { type Task, Watched } from '../../src/base/tasks.ts';
import { runBalancer } from '../../src/features/balancer/serve.ts';
import { balancerFile } from '../../src/features/balancer/settings.ts';
import { Transport } from '../../src/features/gossip/transport.ts';
import { TYPES, withType } from '../../src/features/gossip/wire/messages.ts';
import { encodeMap } from '../../src/features/gossip/wire/msgpack.ts';
import { serveMetrics } from '../../src/features/monitoring/scrape-server.ts';
import { servePage } from '../../src/features/monitoring/ui/server.ts';
import { relayQuery } from '../../src/features/names/relay.ts';
import { serveNames } from '../../src/features/names/server.ts';
import { buildZone } from '../../src/features/names/zone.ts';
import { readKubelet } from '../../src/features/pod-metrics/kubelet.ts';
import { ports } from '../../src/model/ports.ts';
import { readCredentials } from '../../src/runtime/pki/files.ts';
import { servePeers } from '../../src/runtime/routes/peer-server.ts';
import { scratchFolder } from '../support/limits.ts';

// The host may have a node of its own, on the usual ports.
vi.mock(import('../../src/model/ports.ts'), async (load) => {
  const real = await load();
  const moved = Object.entries(real.ports).map(([name, port]) => [name, port + 20_000]);
  return { ...real, ports: Object.fromEntries(moved) };
});
vi.mock(import('../../src/runtime/pki/files.ts'), async (load) => ({ ...(await load()), readCredentials: vi.fn() }));
vi.mock(import('../../src/features/names/relay.ts'), async (load) => ({
  ...(await load()),
  relayQuery: vi.fn(() => new Promise<never>(() => {})),
}));

const host = '127.0.0.1';
const PATIENCE = { timeout: 30_000, interval: 20 };

async function makeCredentials(): Promise<{ key: string; cert: string }> {
  const cwd = await scratchFolder();
  const certify = `req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=a -addext subjectAltName=IP:${host}`;
  await runCommand(['openssl', ...certify.split(' ')], { cwd });
  const [key, cert] = [await readFile(join(cwd, 'key'), 'utf8'), await readFile(join(cwd, 'cert'), 'utf8')];
  vi.mocked(readCredentials).mockResolvedValue({ key, cert, ca: cert } as never);
  return { key, cert };
}

async function run(task: Task, port: number): Promise<number> {
  const stop = new AbortController();
  const running = task(stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });
  await vi.waitFor(() => once(connect(port, host).end().resume(), 'close'), PATIENCE);
  return port;
}

async function gossip(): Promise<Transport> {
  const transport = new Transport({ host, port: 0 }, () => ({ label: '', keys: [] }));
  await transport.listen();
  onTestFinished(() => transport.close());
  return transport;
}

async function names(): Promise<number> {
  const [zone, counters] = [buildZone('a.test', [], []), { answered: 0, dropped: 0 }];
  const relayFor = () => [{ address: host, port: 1 }];
  onTestFinished(await serveNames({ address: host, port: ports.names, zone: () => zone, counters, relayFor }));
  return ports.names;
}

async function daemon(): Promise<number> {
  await makeCredentials();
  return run(servePeers({ parts: [], serials: new Watched(0) } as never, []), ports.daemon);
}

async function balancer(port: number): Promise<number> {
  const api = createPlainServer((socket) => socket.on('error', () => {}).resume());
  await once(api.listen(0, host, 4096), 'listening');
  onTestFinished(() => void api.close());
  const path = join(await scratchFolder(), 'balancer.json');
  const servers = [{ name: 'a', address: host, port: (api.address() as AddressInfo).port }];
  const files = { caFile: path, certificateFile: path, keyFile: path };
  await balancerFile(path).write({ servers, ...files, port: ports.balancer, statusPort: ports.balancerStatus });
  return run((signal) => runBalancer(path, signal), port);
}

const metrics = (): Promise<number> =>
  run(
    serveMetrics(
      async () => [],
      () => host,
    ),
    ports.metrics,
  );
const PAGE_PORT = 26_480;
const page = (): Promise<number> =>
  run((signal) => servePage({ port: PAGE_PORT, survey: async () => ({}), signal, onListening: () => {} }), PAGE_PORT);
const gossipPort = async (): Promise<number> => (await gossip()).port;

/** Opens connections from the address 127.0.1.CALLER, which say `greeting` and then nothing. */
async function call(port: number, caller: number, count: number, greeting: string | Buffer): Promise<Socket[]> {
  const sockets: Socket[] = [];
  onTestFinished(() => void sockets.map((socket) => socket.destroy()));
  while (sockets.length < count) {
    const socket = connect({ host, port, localAddress: `127.0.1.${caller}` }).on('error', () => {});
    sockets.push(socket.resume());
    socket.write(greeting);
    await once(socket, 'connect');
  }
  return sockets;
}

function untilOpen(sockets: readonly Socket[], count: number): Promise<void> {
  return vi.waitFor(() => expect(sockets.filter(({ destroyed }) => !destroyed).length).toBe(count), PATIENCE);
}

test.each([
  ['the daemon', 256, 2048, daemon, '\x16'],
  ['the balancer', 4096, 4096, () => balancer(ports.balancer), '\x16'],
  ["the balancer's state", 128, 512, () => balancer(ports.balancerStatus), 'G'],
  ['metrics', 128, 512, metrics, 'G'],
  ['the status page', 128, 512, page, 'G'],
  ['gossip', 128, 512, gossipPort, '\x06'],
  ['names', 128, 512, names, '\x00'],
])('%s: %i connections for one address, and %i in all', async (_, each, total, serve, greeting) => {
  const port = await serve();
  const first = await call(port, 1, each + 1000, greeting);
  await untilOpen(first, each);
  const others = Array.from({ length: total / each }, (_, index) => call(port, index + 2, each, greeting));
  await untilOpen([first, await Promise.all(others)].flat(2), total);
});

test('silent connections: 4,096 for one address, 8,192 in all, and 10 s', async () => {
  const port = await gossipPort();
  // A slow machine takes longer than that to open them.
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const first = await call(port, 1, 5000, '');
  await untilOpen(first, 4096);
  const all = [first, await call(port, 2, 4096, ''), await call(port, 3, 1000, '')].flat();
  await untilOpen(all, 8192);
  vi.advanceTimersByTime(10_000);
  await untilOpen(all, 0);
});

test('gossip holds 32 MiB of unfinished messages', async () => {
  const { port, traffic } = await gossip();
  const unfinished = withType(TYPES.user, encodeMap({ UserMsgLen: 8 * MiB }), Buffer.alloc(4 * MiB - 100));
  const below = await call(port, 1, 8, unfinished);
  await vi.waitFor(() => expect(traffic.bytesReceived).toBe(8 * unfinished.length), PATIENCE);
  expect(traffic.dropped.tooLarge).toBe(0);
  await untilOpen([...below, ...(await call(port, 1, 92, unfinished))], 8);
  expect(traffic.dropped.tooLarge).toBe(92);
});

test('256 queries are relayed for one caller, and 1,024 in all', async () => {
  const port = await names();
  const query = dns.streamEncode({ type: 'query', questions: [{ name: 'outside.test', type: 'A' }] });
  const relayed: number[] = [];
  for (const caller of [1, 2, 3, 4, 5]) {
    // The empty query at the end closes the connection.
    await untilOpen(await call(port, caller, 1, Buffer.concat([...Array(1000).fill(query), Buffer.alloc(2)])), 0);
    relayed.push(vi.mocked(relayQuery).mock.calls.length);
  }
  expect(relayed).toEqual([256, 512, 768, 1024, 1024]);
});

test("a kubelet's answer about its pods may have 4 MiB", async () => {
  const server = createServer(await makeCredentials(), ({ url = '' }, response) =>
    response.end('{"node": {}, "pods": []}'.padEnd((url.includes('/below/') ? 4 : 100) * MiB)),
  );
  await once(server.listen(ports.balancer, host), 'listening');
  onTestFinished(() => void server.close());
  await readKubelet('below');
  await expect(readKubelet('above')).rejects.toThrow('limit of 4 MiB');
});
