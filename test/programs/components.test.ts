import { once } from 'node:events';
import { appendFile, cp, mkdtemp, readdir, readFile, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import type { CommandOptions, CommandResult } from '../../src/base/command.ts';
import { silent } from '../../src/base/progress.ts';
import { ensureComponents } from '../../src/features/components/store.ts';
import { hostArchitecture } from '../../src/runtime/store/catalogue.ts';
import { findExtra, locate } from '../../src/runtime/store/installed.ts';
import { holdfast } from '../support/cli.ts';
import { EXTRA_STAND_INS, layOutReleases, programContent, STAND_IN_PINS, STAND_INS } from '../support/releases.ts';

const architecture = hostArchitecture();
const servers: Server[] = [];
let scratch: string;
let store: string;
let mirror: string;
let releases: Map<string, string | Buffer>;
let served: string[];
/** Answers in the server's place when it returns true. */
let misbehave: (path: string, response: ServerResponse) => boolean;

const serveReleases: RequestListener = ({ url = '' }, response) => {
  // As at GitHub, a release's address only redirects to where the file is kept.
  if (url.startsWith('/github.com/')) {
    response.writeHead(302, { location: `/kept${url}` }).end();
    return;
  }
  const path = url.replace(/^\/kept/, '');
  served.push(path);
  if (!misbehave(path, response)) {
    response.writeHead(releases.has(path) ? 200 : 404).end(releases.get(path));
  }
};

async function listen(server: Server): Promise<string> {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function components(args: string, options: CommandOptions = {}): Promise<CommandResult> {
  const env = { no_proxy: '127.0.0.1', ...options.env };
  const pins = /^\w+ (--json )?--mirror/.test(args) ? STAND_IN_PINS : [];
  return holdfast(['components', ...args.split(' '), ...pins, '--store', store], { ...options, env });
}

async function programInStore(name: string): Promise<string> {
  return readFile((await locate(STAND_INS, [store])).binary(name), 'utf8');
}

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-components-'));
  releases = await layOutReleases(scratch, STAND_INS);
  mirror = `http://${await listen(createServer(serveReleases))}`;
});

beforeEach(async () => {
  store = await mkdtemp(join(scratch, 'store-'));
  served = [];
  misbehave = () => false;
});

afterAll(async () => {
  for (const server of servers) {
    server.close().closeAllConnections();
  }
  await rm(scratch, { recursive: true });
});

test('two fetches at once download each official release once, and a third needs no server', async () => {
  const results = await Promise.all([1, 2].map(() => components(`fetch --json --mirror ${mirror}`)));
  const versions = { ...STAND_INS, ...EXTRA_STAND_INS };
  expect(results.map(({ stdout }) => JSON.parse(stdout))).toEqual([{ versions }, { versions }]);
  expect(served).toEqual([...new Set(served)]);
  for (const name of ['kubelet', 'etcd', 'etcdutl', 'containerd-shim-runc-v2', 'runc', 'bridge']) {
    expect(await programInStore(name)).toBe(programContent(name, architecture));
  }
  const installed = await locate(STAND_INS, [store]);
  expect((await stat(installed.binary('runc'))).mode & 0o777).toBe(0o755);
  expect(await readdir(installed.cniFolder)).toEqual(['bridge', 'host-local', 'loopback', 'portmap']);
  expect(installed.images.pause).toBe(`registry.k8s.io/pause:${STAND_INS.pause}`);
  expect(installed.imageFiles).toHaveLength(2);

  served = [];
  expect((await components(`fetch --mirror ${mirror}`)).code).toBe(0);
  expect(served).toEqual([]);

  await appendFile(installed.binary('ctr'), 'x');
  expect(await components('list --verify')).toMatchObject({ code: 1, stderr: expect.stringContaining('bin/ctr') });
});

test('a worker fetches nothing that only servers run, and nothing that is not yet needed', async () => {
  await ensureComponents({ mirror, versions: STAND_INS }, { progress: silent, store, role: 'worker' });
  expect(served.filter((path) => /etcd|coredns|helm|traefik/.test(path))).toEqual([]);
  await expect(programInStore('etcd')).rejects.toThrow(`etcd ${STAND_INS.etcd} is not in`);
});

test('a busy server and a cut connection are tried again', async () => {
  const faults = [
    (response: ServerResponse) => response.writeHead(503).end(),
    (response: ServerResponse) =>
      response.writeHead(200, { 'content-length': 99 }).write('half', () => response.destroy()),
  ];
  misbehave = (path, response) => path.endsWith('/kubelet') && faults.shift()?.(response) !== undefined;
  const { code, stderr } = await components(`fetch --mirror ${mirror}`);
  expect(stderr).toMatch(/answered 503; trying again\n.*connection was cut short; trying again/);
  expect(code).toBe(0);
  expect(await programInStore('kubelet')).toBe(programContent('kubelet', architecture));
});

test('a server that asks for a pause gets it', async () => {
  const asked: number[] = [];
  misbehave = (path, response) =>
    path.endsWith('/kubelet') &&
    asked.push(performance.now()) === 1 &&
    Boolean(response.writeHead(429, { 'retry-after': '1' }).end());
  await ensureComponents({ mirror, versions: STAND_INS }, { progress: silent, store, role: 'worker' });
  const [refused = 0, repeated = 0] = asked;
  expect(repeated - refused).toBeGreaterThan(1000);
});

test('a version that does not exist, or is too old, is refused at once', async () => {
  expect((await components(`fetch 1.34.999 --mirror ${mirror}`)).stderr).toContain('Check that this version exists');
  expect(served).toHaveLength(1);
  expect((await components(`fetch 1.35 --mirror ${mirror}`)).stderr).toContain('/release/v1.35.8/');
  const old = await components(`fetch 1.29.0 --mirror ${mirror}`);
  expect(old).toMatchObject({ code: 2, stderr: expect.stringContaining('supports 1.33 and later') });
});

test('a fetch that is killed leaves no half of a component, and the next goes on from there', async () => {
  const killer = new AbortController();
  misbehave = (path, response) => path.endsWith('.tar.gz') && response.write('x', () => killer.abort());
  await expect(components(`fetch --mirror ${mirror}`, { signal: killer.signal })).rejects.toThrow();
  expect(await readdir(store)).toEqual(['.staging', 'kubernetes']);
  misbehave = () => false;
  served = [];
  expect((await components(`fetch --mirror ${mirror}`)).code).toBe(0);
  expect(served.filter((path) => path.includes('dl.k8s.io'))).toEqual([]);
  expect(await readdir(store)).not.toContain('.staging');
});

test('a bundle fills a store with no server, unless it is cut short or for another architecture', async () => {
  const [bundle, foreign] = [join(scratch, 'bundle.tar.gz'), join(scratch, 'foreign.tar.gz')];
  const other = architecture === 'amd64' ? 'arm64' : 'amd64';
  expect((await components(`bundle --mirror ${mirror} --output ${bundle}`)).code).toBe(0);
  expect((await components(`bundle --mirror ${mirror} --output ${foreign} --arch ${other}`)).code).toBe(0);
  await rm(store, { recursive: true });
  const from = (path: string): Promise<unknown> => ensureComponents({ path }, { progress: silent, store });

  await expect(from(foreign)).rejects.toThrow(`is for ${other}, not ${architecture}`);
  await truncate(foreign, 900);
  await expect(from(foreign)).rejects.toThrow('is damaged or is not a bundle');
  served = [];
  expect((await components(`fetch --from ${bundle}`)).code).toBe(0);
  expect(await programInStore('kubectl')).toBe(programContent('kubectl', architecture));
  const [helm, traefik] = [await findExtra('helm', undefined, [store]), await findExtra('traefik', undefined, [store])];
  expect(await readFile(`${helm?.folder}/bin/helm`, 'utf8')).toBe(programContent('helm', architecture));
  expect(traefik?.manifest.image).toBe(`holdfast.local/traefik:${EXTRA_STAND_INS.traefik}`);
  expect(served).toEqual([]);
});

test("a folder needs no manifests, but is held to those it has, and to each component's programs", async () => {
  const path = join(scratch, 'folder');
  await ensureComponents({ mirror, versions: STAND_INS }, { progress: silent, store: path });
  const fetch = (etcd?: string): Promise<unknown> =>
    ensureComponents({ path, versions: { etcd } }, { progress: silent, store });
  const own = join(path, 'etcd/3.5.99');
  await cp(join(path, 'etcd', STAND_INS.etcd), own, { recursive: true });
  await writeFile(join(own, 'bin/etcd'), 'built here');
  await expect(fetch('3.5')).rejects.toThrow('does not match its recorded checksum');
  await expect(fetch('3.4')).rejects.toThrow(`has no etcd 3.4, only 3.5.99 and ${STAND_INS.etcd}`);
  await rm(join(own, 'component.json'));
  await rm(join(own, 'bin/etcdctl'));
  await expect(fetch('3.5')).rejects.toThrow('lacks bin/etcdctl');
  await writeFile(join(own, 'bin/etcdctl'), 'built here');
  expect(await fetch('3.5')).toEqual({ ...STAND_INS, etcd: '3.5.99' });
});
