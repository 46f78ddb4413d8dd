import { type ChildProcess, fork, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { request, type Tls } from '../../../src/base/clients/http.ts';
import { tryCommand } from '../../../src/base/command.ts';
import { MiB } from '../../../src/base/input.ts';
import { waitFor } from '../../../src/base/retry.ts';
import { newKey, publicKeyOf } from '../../../src/base/x509/keys.ts';
import { type ApiServer, type BalancerSettings, balancerFile } from '../../../src/features/balancer/settings.ts';
import type { BalancerState } from '../../../src/features/balancer/state.ts';
import { type Authority, selfSigned, sign } from '../../../src/runtime/pki/sign.ts';

const BALANCER = join(import.meta.dirname, '../../../dist/balancer.js');
let folder: string;
let tls: Tls;
let settings: BalancerSettings;
const processes = new Map<string, ChildProcess>();

async function writeLeaf(file: string, authority: Authority): Promise<void> {
  const key = newKey();
  const profile = { authority: 'cluster', user: 'api', groups: [], usages: ['server'], names: ['kubernetes'] } as const;
  const cert = sign({ profile, publicKey: publicKeyOf(key), lifetime: 3_600_000 }, authority);
  await writeFile(join(folder, file), cert + key);
}

async function startServer(name: string, leaf = 'leaf.pem'): Promise<ApiServer> {
  const child = fork(join(folder, 'api.mjs'), [name, join(folder, leaf)], { execArgv: [] });
  processes.set(name, child);
  const [port] = await once(child, 'message');
  return { name, address: '127.0.0.1', port };
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  server.close();
  return port;
}

function setServers(servers: readonly ApiServer[]): Promise<void> {
  return balancerFile(join(folder, 'balancer.json')).write({ ...settings, servers });
}

function until(conditions: string): Promise<BalancerState> {
  return waitFor({ what: `the servers to be ${conditions}`, timeout: 10_000, tolerate: () => true }, async () => {
    const { body } = await request({ url: `http://127.0.0.1:${settings.statusPort}/state` });
    const state = JSON.parse(body.toString()) as BalancerState;
    return state.servers.map(({ condition }) => condition).join(' ') === conditions && state;
  });
}

async function watch(): Promise<{ readonly server: string; readonly response: IncomingMessage }> {
  const [response] = await once(get(`https://127.0.0.1:${settings.port}/watch`, { ...tls, agent: false }), 'response');
  response.on('error', () => {});
  const [name] = await once(response, 'data');
  return { server: String(name), response };
}

async function watchBoth(): Promise<IncomingMessage[]> {
  const watches = [await watch(), await watch()].sort((one, other) => one.server.localeCompare(other.server));
  expect(watches.map(({ server }) => server)).toEqual(['a', 'b']);
  return watches.map(({ response }) => response);
}

function closing(response: IncomingMessage | undefined): Promise<boolean> {
  return waitFor({ what: 'the watch to be closed', timeout: 10_000 }, async () => response?.destroyed);
}

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'balancer-'));
  await build({ entryPoints: [join(import.meta.dirname, 'api-stand-in.ts')], outfile: join(folder, 'api.mjs') });
  const authority = selfSigned('test CA');
  tls = { ca: authority.cert, servername: 'kubernetes' };
  await writeFile(join(folder, 'ca.crt'), authority.cert);
  await writeLeaf('leaf.pem', authority);
  await writeLeaf('foreign.pem', selfSigned('another CA'));
});

beforeEach(async () => {
  const leaf = join(folder, 'leaf.pem');
  const servers = await Promise.all([startServer('a'), startServer('b')]);
  const files = { caFile: join(folder, 'ca.crt'), certificateFile: leaf, keyFile: leaf };
  settings = { servers, ...files, port: await freePort(), statusPort: await freePort() };
  await setServers(servers);
  processes.set('balancer', spawn(process.execPath, [BALANCER, join(folder, 'balancer.json')], { stdio: 'ignore' }));
  await until('ready ready');
});

afterEach(() => {
  for (const child of processes.values()) {
    child.kill('SIGKILL');
  }
});
afterAll(() => rm(folder, { recursive: true }));

test('bytes pass unchanged, and a killed server costs no new connection', async () => {
  processes.get('a')?.kill('SIGKILL');
  await once(processes.get('a') as ChildProcess, 'exit');
  const body = randomBytes(12 * MiB);
  const echo = () => request({ url: `https://127.0.0.1:${settings.port}/echo`, method: 'POST', body, tls });
  const answers = await Promise.all([echo(), echo()]);
  expect(answers.map((answer) => answer.body.equals(body))).toEqual([true, true]);
});

test("a frozen server's watches are closed, and it is used again once it thaws", async () => {
  const [onA, onB] = await watchBoth();
  processes.get('a')?.kill('SIGSTOP');
  await closing(onA);
  expect(onB?.destroyed).toBe(false);
  expect((await watch()).server).toBe('b');
  processes.get('a')?.kill('SIGCONT');
  await until('ready ready');
  expect((await watch()).server).toBe('a');
});

test('when every server fails at once nothing is closed, and they are still tried', async () => {
  await watchBoth();
  processes.get('a')?.send('slow');
  processes.get('b')?.send('etcd');
  await until('unready unready');
  expect(['a', 'b']).toContain((await watch()).server);
  processes.get('a')?.send('');
  await until('ready unready');
  processes.get('b')?.send('');
  expect((await until('ready ready')).servers.map(({ evicted }) => evicted)).toEqual([0, 0]);
});

test('after a loss, clients avoid the survivor whose etcd has stalled, though it still passes /readyz', async () => {
  const [onA, onB] = await watchBoth();
  await setServers([...settings.servers, await startServer('c')]);
  await until('ready ready ready');
  processes.get('b')?.send('stale');
  processes.get('a')?.kill('SIGSTOP');
  await closing(onA);
  expect([(await watch()).server, (await watch()).server, (await watch()).server]).toEqual(['c', 'c', 'c']);
  expect(onB?.destroyed).toBe(false);
  processes.get('b')?.send('etcd');
  await closing(onB);
});

test('a stopping server keeps its connections and gets no new ones', async () => {
  await watchBoth();
  processes.get('a')?.send('shutdown');
  await until('stopping ready');
  expect([(await watch()).server, (await watch()).server]).toEqual(['b', 'b']);
  expect((await until('stopping ready')).servers[0]).toMatchObject({ connections: 1, evicted: 0 });
});

test("the list is followed, and another cluster's server never counts as ready", async () => {
  const [onA] = await watchBoth();
  await setServers([...settings.servers.slice(1), await startServer('foreign', 'foreign.pem')]);
  await closing(onA);
  expect((await until('ready unreachable')).servers[1]?.reason).toMatch(/certificate/);
  await writeFile(join(folder, 'balancer.json'), '{"format": 1, "serv');
  expect((await watch()).server).toBe('b');
});

test('a port in use and a bad file are each named', async () => {
  const start = () => tryCommand([process.execPath, BALANCER, join(folder, 'balancer.json')]);
  expect(await start()).toMatchObject({ code: 1, stderr: expect.stringContaining('another program holds the port') });
  await setServers([{ name: 'a', address: 'example', port: 1 }]);
  expect((await start()).stderr).toContain('"servers[0].address" must be an IP address');
});
