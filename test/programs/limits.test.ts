// Each limit that the manual states, just below and far above. Those that take seconds are in test/soak/limits-hold.test.ts.
import { once } from 'node:events';
import { stat, truncate, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { shareHttpPort } from '../../src/base/http-port.ts';
import { MiB } from '../../src/base/input.ts';
import { collectNamedFiles } from '../../src/features/backups/named-files.ts';
import { readTail } from '../../src/features/doctor/live/logs.ts';
import { listManifests } from '../../src/features/manifests/folder.ts';
import { readManifests } from '../../src/features/manifests/read.ts';
import { readHostFile } from '../../src/features/registries/host-files.ts';
import { Disk } from '../../src/features/rollouts/node/disk.ts';
import { packageRoot } from '../../src/lab/layout.ts';
import { copierInto } from '../../src/lab/local-files.ts';
import { type FileLimit, padding, runCapped, scratchFolder, times, tryLimit } from '../support/limits.ts';

const CHECK = 'config check input';
const inKubelet = (value: string): string => `programs: {kubelet: {config: {featureGates: {}, x: ${value}}}}`;

const LIMITS: FileLimit[] = [
  { what: "a config's size", command: CHECK, make: padding, below: MiB, above: 30 * MiB, refusal: 'limit of 1 MiB' },
  {
    what: "a config's lines",
    command: CHECK,
    make: (count) => '\n'.repeat(count),
    below: 50_000,
    above: MiB,
    refusal: 'limit of 50000 lines',
  },
  {
    what: "a config's depth",
    command: CHECK,
    make: (levels) => inKubelet('['.repeat(levels - 4) + ']'.repeat(levels - 4)),
    below: 64,
    above: 400_000,
    refusal: 'limit of 64 levels',
  },
  {
    what: 'registries',
    command: CHECK,
    make: (count) => `registries:\n${times(count, (n) => `  r${n}.test: {mirrors: 'https://m.test'}\n`)}`,
    below: 256,
    above: 4000,
    refusal: /256/,
  },
  {
    what: 'outside resolvers',
    command: CHECK,
    make: (count) => `dns:\n  upstreams:\n${times(count, (n) => `  - 192.0.2.${n + 1}\n`)}`,
    below: 8,
    above: 250,
    refusal: /upstreams.*8/,
  },
];

test.each(LIMITS)('$what', tryLimit);

test.each([
  'config check /dev/zero',
  'import /dev/zero',
  'apply --dry-run -f /dev/zero',
  'fleet apply --dry-run -f /dev/zero',
  'status --kubeconfig /dev/zero',
  'status --kubeconfig endless-authority',
])('an endless file is refused by "%s"', async (command) => {
  const folder = await scratchFolder();
  const kubeconfig = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1', 'certificate-authority': '/dev/zero' } }],
    users: [{ name: 'a', user: { token: 'a' } }],
  };
  await writeFile(join(folder, 'endless-authority'), JSON.stringify(kubeconfig));
  expect(await runCapped(command, folder)).toMatchObject({ code: 2, stderr: expect.stringContaining('the limit of') });
});

/** Each gives the bytes that it took, or what it said. */
const READERS: [string, number, string, (path: string) => Promise<number | string>][] = [
  [
    "a registry's file or a drop-in",
    MiB,
    'is over the limit of 1 MiB',
    async (path) => {
      const content = readHostFile(path);
      return 'text' in content ? content.text.length : content.fault;
    },
  ],
  [
    'a file that a MachineConfig replaces',
    4 * MiB,
    'is larger than 4 MiB',
    (path) => new Disk().inspect(path).then((found) => (found.type === 'file' ? atob(found.base64).length : 0), String),
  ],
  [
    'a file that a backup carries',
    4 * MiB,
    'is over 4 MiB',
    async (path) => {
      const warnings: string[] = [];
      const [file] = await collectNamedFiles([path], (warning) => warnings.push(warning));
      return file ? atob(file.content).length : warnings.join();
    },
  ],
  [
    "a file for the lab's kubectl",
    64 * MiB,
    'limit of 64 MiB',
    async (path) => {
      const folder = await scratchFolder();
      return copierInto(folder, folder)(path).then(async (copy = '') => (await stat(copy)).size, String);
    },
  ],
];

/** Sparse, and more than any process could read into memory. */
const HUGE = 65_536 * MiB;

test.each(READERS)('the size of %s', async (_, limit, refusal, read) => {
  const path = join(await scratchFolder(), 'input');
  await writeFile(path, Buffer.alloc(limit, '#'));
  expect(await read(path)).toBe(limit);
  await truncate(path, HUGE);
  expect(await read(path)).toContain(refusal);
});

test('a bundle takes the end of a log, from the start of a line', async () => {
  const path = join(await scratchFolder(), 'input');
  const end = padding(4 * MiB);
  await writeFile(path, end);
  expect((await readTail(path, 4 * MiB)) === end).toBe(true);
  await truncate(path, HUGE);
  await writeFile(path, `\n${end}`, { flag: 'a' });
  expect((await readTail(path, 4 * MiB)) === end).toBe(true);
});

test('a long manifest is read by a process of its own, with the same objects and faults', async () => {
  const folder = await scratchFolder();
  const object = (name: string): string => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata: {a: é}\n`;
  await writeFile(join(folder, 'a.yaml'), object('a'));
  await writeFile(join(folder, 'b.yaml'), padding(20_000) + object('a'));
  await writeFile(join(folder, 'c.yaml'), padding(20_000) + object('a/b'));
  const files = await listManifests(folder);
  const { wanted, broken } = await readManifests(folder, files, join(packageRoot(), 'dist/manifest-reader.js'));
  expect(wanted.map(({ place }) => place)).toEqual([`${folder}/a.yaml:1:1`, `${folder}/b.yaml:21:1`]);
  expect([wanted[1]?.object, wanted[1]?.claim.hash]).toEqual([wanted[0]?.object, wanted[0]?.claim.hash]);
  expect(broken).toMatchObject([{ problem: `${folder}/c.yaml:23:18: metadata.name cannot be "a/b"` }]);
  await expect(readManifests(folder, files, join(folder, 'gone.js'))).rejects.toThrow(`cannot read ${folder}/b.yaml`);
});

test.each([
  [4, 4],
  [50_000, 0],
])('of %i requests sent ahead on one connection, %i are answered', async (sent, answered) => {
  let taken = 0;
  const server = createServer((_, response) => setImmediate(() => response.end(), taken++));
  shareHttpPort(server, { total: 8, each: 8 });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const socket = connect((server.address() as AddressInfo).port, '127.0.0.1').on('error', () => {});
  const request = (header: string): string => `GET / HTTP/1.1\r\nHost: a\r\n${header}\r\n`;
  socket.write(request('').repeat(sent - 1) + request('Connection: close\r\n'));
  let heard = '';
  await new Promise((closed) => socket.on('data', (chunk) => (heard += chunk)).on('close', closed));
  expect([taken, heard.split('200 OK').length - 1]).toEqual([4, answered]);
});
