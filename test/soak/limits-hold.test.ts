// The manual's limits whose trial takes seconds, just below and far above. It needs no lab.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readFile, stat, truncate, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { expect, onTestFinished, test } from 'vitest';
import { features } from '../../src/app/features.ts';
import { runCommand } from '../../src/base/command.ts';
import { MiB } from '../../src/base/input.ts';
import { silent } from '../../src/base/progress.ts';
import { collectNamedFiles } from '../../src/features/backups/named-files.ts';
import { readPassphrase } from '../../src/features/backups/passphrase.ts';
import { balancerFile } from '../../src/features/balancer/settings.ts';
import { unpackBundle } from '../../src/features/components/bundle.ts';
import { downloadFile } from '../../src/features/components/sources/download.ts';
import { InputWalker } from '../../src/features/explain/read/inputs.ts';
import { parseFleet } from '../../src/features/fleet/file.ts';
import { listManifests } from '../../src/features/manifests/folder.ts';
import { readManifests } from '../../src/features/manifests/read.ts';
import { syncManifests } from '../../src/features/manifests/sync.ts';
import { answerQueries } from '../../src/features/pod-metrics/queries.ts';
import { orderFor } from '../../src/features/remote/client/files.ts';
import { sessions } from '../../src/features/remote/sessions.ts';
import { packageRoot } from '../../src/lab/layout.ts';
import { readEvents, recordEvent } from '../../src/runtime/events.ts';
import { registerFeatures } from '../../src/runtime/features.ts';
import { type FileLimit, padding, runCapped, scratchFolder, times, tryLimit } from '../support/limits.ts';

const [CHECK, APPLY] = ['config check input', 'apply --dry-run -f input'];
const inKubelet = (value: string): string => `programs: {kubelet: {config: {x: ${value}}}}\n`;
const resource = (kind: string, name: string, spec: string): string =>
  `---\napiVersion: holdfast.dev/v1\nkind: ${kind}\nmetadata: {name: ${name}, labels: {holdfast.dev/role: worker}}\nspec:\n  ${spec}\n`;
const files = (count: number, size: number, name = 'a'): string =>
  resource(
    'MachineConfig',
    name,
    `files:\n${times(count, (n) => `  - {path: /etc/${name}${n}, contents: ${'x'.repeat(size)}}\n`)}`,
  );

type Row = [string, string, FileLimit['make'], number, number, FileLimit['refusal']];
const ROWS: Row[] = [
  [
    "a config's tokens",
    CHECK,
    (n) => inKubelet(`[${'1,'.repeat(n / 2 - 10)}]`),
    40_000,
    1_000_000,
    'limit of 40000 keys',
  ],
  [
    'a list',
    CHECK,
    (n) => `node:\n  taints:\n${times(n, (i) => `  - t${i}:NoSchedule\n`)}`,
    256,
    15_000,
    /taints.*256/,
  ],
  ['aliases', CHECK, (n) => inKubelet(`[&a 1, ${'*a,'.repeat(n - 1)}]`), 10_000, 19_000, 'limit of 10000 anchors'],
  [
    'what aliases repeat',
    CHECK,
    (n) => inKubelet(`[&a ${'x'.repeat(1008)}, ${'*a,'.repeat(n / 1024)}]`),
    4 * MiB,
    9 * MiB,
    'limit of 4 MiB',
  ],
  [
    'imported values',
    'import input',
    (n) => `tls-san:\n${times(n, (i) => `- a${i % 100}.test\n`)}`,
    4990,
    19_000,
    'limit of 5000 values',
  ],
  ["a resource file's size", APPLY, (n) => padding(n - 1000) + files(1, 1), 4 * MiB, 60 * MiB, 'limit of 4 MiB'],
  [
    "a resource file's lines",
    APPLY,
    (n) => '\n'.repeat(n - 10) + files(1, 1),
    250_000,
    4_000_000,
    'limit of 250000 lines',
  ],
  [
    "a resource file's documents",
    APPLY,
    (n) => '---\n'.repeat(n - 1) + files(1, 1),
    10_000,
    1_000_000,
    'limit of 10000 documents',
  ],
  ["a host file's size", APPLY, (n) => files(1, n), 512 * 1024, 3 * MiB, 'limit of 512 KiB'],
  ["a pool's size", APPLY, (n) => files(10, n / 10), 1_040_000, 4_000_000, /1 MiB|1024 KiB/],
  ["a pool's files", APPLY, (n) => files(n, 1), 500, 20_000, /500/],
  [
    "a pool's files, over several configs",
    APPLY,
    (n) => times(n / 250, (i) => files(250, 1, `c${i}-x`)),
    500,
    5000,
    /500/,
  ],
  [
    'a ClusterConfig',
    APPLY,
    (n) => resource('ClusterConfig', 'cluster', inKubelet('x'.repeat(n - 100))),
    128 * 1024,
    3 * MiB,
    'limit of 128 KiB',
  ],
];

test.each(ROWS)('%s', (what, command, make, below, above, refusal) =>
  tryLimit({ what, command, make, below, above, refusal }),
);

test('a fleet of 500 hosts is read, and one of 20,000 is refused', async () => {
  registerFeatures(features);
  const fleet = (count: number): string =>
    `hosts:\n${times(count, (n) => `- {ssh: h${n}.invalid, role: ${n ? 'worker' : 'server'}}\n`)}`;
  // Not through the command, which would go on to call the hosts.
  expect((await parseFleet(fleet(500), 'input', '/')).hosts).toHaveLength(500);
  await expect(parseFleet(fleet(20_000), 'input', '/')).rejects.toThrow(/hosts.*500/);
});

test.each([
  [4, 'conntrack-table-full'],
  [200, 'more than 4 layers of archive'],
])('a log inside %i layers of archive', async (layers, said) => {
  const folder = await scratchFolder();
  const log = Buffer.from('Mar 04 10:00:01 node1 kernel: nf_conntrack: table full, dropping packet\n');
  await writeFile(
    join(folder, 'input'),
    Array.from({ length: layers }).reduce<Buffer>((bytes) => gzipSync(bytes), log),
  );
  const { stdout, stderr } = await runCapped('explain input', folder);
  expect(stdout + stderr).toContain(said);
});

const HEAD = 'apiVersion: v1\nkind: X\nmetadata: {name: a}\nspec:\n';
const field = (n: number): string => `  field${n}:\n    description: ${'Some words. '.repeat(10)}\n    type: string\n`;
const definitions = (bytes: number): string => times(bytes / 84_000, () => `---\n${HEAD}${times(490, field)}`);
const dense = (item: string, tokens: number) => (count: number) => `${HEAD}  a: [${item.repeat(count / tokens - 20)}]`;

/** The reader of long files has a cap on its heap of its own. */
async function readFolder(...texts: string[]): ReturnType<typeof readManifests> {
  const folder = await scratchFolder();
  await Promise.all(texts.map((text, index) => writeFile(join(folder, `${index}.yaml`), text)));
  return readManifests(folder, await listManifests(folder), join(packageRoot(), 'dist/manifest-reader.js'));
}

test.each([
  ['bytes', definitions, 8 * MiB, 60 * MiB, 'limit of 8 MiB'],
  ['tokens', dense('1,', 2), 500_000, 8_000_000, 'limit of 500000 keys'],
  ['tokens of maps', dense('{a: 1}, ', 6), 500_000, 6_000_000, 'limit of 500000 keys'],
] as const)("a manifest's %s", async (_, make, below, above, refusal) => {
  const { wanted, broken } = await readFolder(make(below), make(above));
  expect(broken).toMatchObject([{ file: '1.yaml', problem: expect.stringContaining(refusal) }]);
  expect(wanted).not.toHaveLength(0);
});

test('what aliases repeat is counted over all documents of a file', async () => {
  const document = `---\n${HEAD}  a: [&a ${'x'.repeat(10_000)}, ${'*a,'.repeat(300)}]\n`;
  expect((await readFolder(document, document.repeat(500))).broken).toMatchObject([
    { file: '1.yaml', problem: expect.stringContaining('limit of 4 MiB') },
  ]);
});

test("the manifests folder's size", async () => {
  const file = padding(8 * MiB - 1000) + HEAD;
  expect((await readFolder(...Array(4).fill(file))).wanted).toHaveLength(4);
  await expect(readFolder(...Array(12).fill(file))).rejects.toThrow('limit of 32 MiB');
});

/** Whatever gets past a limit goes on to ask this. */
const API = new Proxy({}, { get: () => () => Promise.reject(new Error('the API was asked')) }) as never;

test("the manifests folder's objects", async () => {
  const sync = async (count: number) => {
    const content = await readFolder(times(count, (n) => `---\n${HEAD.replace('name: a', `name: a${n}`)}`));
    const self = { name: 'a', publicKey: 'a' } as never;
    return syncManifests({ api: API, self, servers: [self], ...content, signal: new AbortController().signal });
  };
  await expect(sync(3000)).rejects.toThrow('the API was asked');
  await expect(sync(10_000)).rejects.toThrow('the limit is 3000');
});

test('requests for pod metrics at once', async () => {
  const answer = answerQueries(API);
  const request = { url: '/apis/metrics.k8s.io/v1beta1/nodes', headers: {}, headersDistinct: {}, rawHeaders: [] };
  const errors = await Promise.all(Array.from({ length: 1000 }, () => answer(request as never).catch(String)));
  expect(errors.findIndex((error) => String(error).includes('at most 32 requests'))).toBe(32);
});

test("the balancer's servers", async () => {
  const path = join(await scratchFolder(), 'balancer.json');
  const read = async (count: number) => {
    const servers = Array(count).fill({ name: 'a', address: '192.0.2.1', port: 6443 });
    await writeFile(path, JSON.stringify({ format: 1, servers, caFile: 'a', certificateFile: 'a', keyFile: 'a' }));
    return balancerFile(path).read();
  };
  expect((await read(64))?.servers).toHaveLength(64);
  await expect(read(100_000)).rejects.toThrow('at most 64');
});

test('a passphrase', async () => {
  const path = join(await scratchFolder(), 'input');
  await writeFile(path, 'x'.repeat(4096));
  expect((await readPassphrase(path))[0]).toHaveLength(4096);
  await expect(readPassphrase('/dev/zero')).rejects.toThrow('limit of 4 KiB');
});

test.each([
  [500, 1, 50_000],
  [16, MiB, 1000],
])('a laptop sends %i files of %i bytes, and not %i', async (below, size, above) => {
  const path = join(await scratchFolder(), 'input');
  await writeFile(path, 'x'.repeat(size));
  const levels = [{ name: 'apply', flags: [{ option: { long: '--filename' }, value: path }] }];
  const order = (count: number) =>
    orderFor(
      { inputs: { '--filename': async () => Array(count).fill(path) } } as never,
      { levels, operands: [], options: {} } as never,
    );
  expect((await order(below)).files).toHaveLength(below);
  await expect(order(above)).rejects.toThrow('at most 500 files, of 16 MiB');
});

test.each([
  [99_990, 'it is empty'],
  [300_000, 'limit of 100000 files'],
])('an archive of %i files', async (count, said) => {
  const folder = await scratchFolder();
  await writeFile(join(folder, 'empty'), '');
  await runCommand(['sh', '-ec', 'tar -cf - empty | head -c 512 > header'], { cwd: folder });
  const header = await readFile(join(folder, 'header'));
  await writeFile(join(folder, 'input'), Array(count / 10).fill(Buffer.concat(Array(10).fill(header))));
  const { stdout, stderr } = await runCapped('explain input', folder);
  expect(stdout + stderr).toContain(said);
});

/** For gigabytes that stream through this process, whose buffers no cap on the heap would count. */
function capMemory(): void {
  const before = process.memoryUsage.rss();
  let most = before;
  const timer = setInterval(() => {
    most = Math.max(most, process.memoryUsage.rss());
  }, 20);
  onTestFinished(() => {
    clearInterval(timer);
    expect(most - before).toBeLessThan(400 * MiB);
  });
}

test('what an archive expands to', async () => {
  capMemory();
  const path = join(await scratchFolder(), 'input');
  const expand = async (member: Buffer, count: number): Promise<number> => {
    await writeFile(path, Array(count).fill(member));
    let size = 0;
    const text = async (_: string, chunks: AsyncIterable<Buffer>): Promise<void> => {
      for await (const chunk of chunks) {
        size += chunk.length;
      }
    };
    await new InputWalker({ text, skip: (_, reason) => expect.unreachable(reason) }).read(path);
    return size / MiB;
  };
  const tight = gzipSync(Buffer.alloc(MiB, 'x'));
  expect(await expand(tight, 64)).toBe(64);
  await expect(expand(tight, 8192)).rejects.toThrow('250 times its size');
  const loose = gzipSync(randomBytes(3500).toString('hex').padEnd(MiB, 'x'));
  expect(MiB / loose.length).toBeGreaterThan(180);
  expect(await expand(loose, 4096)).toBe(4096);
  await expect(expand(loose, 16_384)).rejects.toThrow('limit of 4096 MiB');
});

test("a download's size", async () => {
  capMemory();
  const piece = Buffer.alloc(MiB);
  const server = createServer(({ url = '' }, response) => {
    const [, count, announced] = url.split('/');
    response.writeHead(200, announced ? { 'content-length': Number(count) * MiB } : {});
    pipeline(Readable.from(Array(Number(count)).fill(piece)), response, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const scratch = await scratchFolder();
  const path = join(scratch, 'file');
  const sum = Array<Buffer>(2048)
    .fill(piece)
    .reduce((hash, each) => hash.update(each), createHash('sha256'))
    .digest('hex');
  const download = (what: string): Promise<void> =>
    downloadFile(`http://127.0.0.1:${(server.address() as AddressInfo).port}/${what}`, path, sum, {
      scratch,
      architecture: 'amd64',
      progress: silent,
    });
  await expect(download('100000/announced')).rejects.toThrow('limit of 2048 MiB');
  expect((await stat(path)).size).toBe(0);
  await download('2048/announced');
  await expect(download('100000')).rejects.toThrow('limit of 2048 MiB');
  expect((await stat(path)).size).toBeLessThanOrEqual(2048 * MiB);
});

test('a file in a bundle of components', async () => {
  capMemory();
  const folder = await scratchFolder();
  const path = 'kubernetes/1.34.3/bin/kubelet';
  const unpack = async (size: number): Promise<number> => {
    const [bundle, into] = [join(folder, `${size}.tar`), join(folder, String(size))];
    const header = Buffer.alloc(512);
    new Header({ path, size, mode: 0o755, type: 'File' }).encode(header);
    await writeFile(bundle, header);
    await truncate(bundle, size + 3 * header.length);
    await unpackBundle(bundle, into);
    return (await stat(join(into, path))).size;
  };
  expect(await unpack(2048 * MiB)).toBe(2048 * MiB);
  await expect(unpack(65_536 * MiB)).rejects.toThrow(`${path} is larger than the limit of 2048 MiB`);
});

test.each([
  ['keys', times(100_000, (n) => `k${n}: 1\n`), 2, ''],
  ['tokens', `a: [${'1,'.repeat(2_000_000)}]`, 1, 'limit of 500000 keys'],
])('a backup carries a named file that is dense with %s', async (_, text, carried, said) => {
  capMemory();
  const folder = await scratchFolder();
  await writeFile(join(folder, 'input'), `file: other\n${text}`);
  await writeFile(join(folder, 'other'), 'x');
  const warnings: string[] = [];
  expect(await collectNamedFiles([join(folder, 'input')], (line) => warnings.push(line))).toHaveLength(carried);
  expect(warnings).toEqual(said ? [expect.stringContaining(said)] : []);
});

test('the timeline keeps its last 2 to 4 MiB', async () => {
  const folder = await scratchFolder();
  const evidence = Array(20).fill('x'.repeat(1000));
  for (let count = 1; count <= 1000; count++) {
    await recordEvent({ component: 'a', action: 'a', message: String(count), evidence }, folder);
    if (count % 50 === 0) {
      const events = await readEvents(folder);
      const size = JSON.stringify(events).length;
      expect(events.at(-1)?.message).toBe(String(count));
      expect(count <= 200 ? events.length === count : size > 2 * MiB && size < 4.05 * MiB).toBe(true);
    }
  }
});

test("a node runs 8 of a laptop's commands at once", async () => {
  const launch = (folder: string): Promise<unknown> => mkdir(join(folder, 'socket'), { recursive: true });
  const step = sessions({ folder: await scratchFolder(), launch });
  const open = (): Promise<unknown> => step({ step: { do: 'open' } } as never, new AbortController().signal);
  await Promise.all(Array.from({ length: 8 }, open));
  const began = performance.now();
  const more = await Promise.all(Array.from({ length: 8 }, () => open().catch(String)));
  expect(more).toEqual(Array(8).fill(expect.stringContaining('one of the 8 commands')));
  // Their waits of 15 s run side by side.
  expect(performance.now() - began).toBeLessThan(60_000);
});
