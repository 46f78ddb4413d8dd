import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { runCommand } from '../../base/command.ts';
import { silent } from '../../base/progress.ts';
import type { ComponentSettings } from '../../model/config/components.ts';
import { keepNode } from '../../runtime/release-node.ts';
import { findPinnedNode, PINNED_NODE } from '../../runtime/store/installed.ts';
import { ensureNode, offerNode } from './node.ts';

const { official, conda } = PINNED_NODE;
const NAME = `node-v${official}-linux-x64`;
const how = { progress: silent, architecture: 'amd64' } as const;
const served = new Map<string, Buffer | string>();
const server = createServer(({ url = '' }, response) => {
  const file = served.get(url.replace(`/nodejs.org/dist/v${official}/`, ''));
  response.writeHead(file ? 200 : 404).end(file);
});
let scratch: string;
let mirror: string;

async function layOutNode(folder: string, says: string): Promise<void> {
  await mkdir(join(folder, 'bin'), { recursive: true });
  await writeFile(join(folder, 'bin/node'), `#!/bin/sh\necho ${says}\n`);
}

async function fetched(settings: ComponentSettings): Promise<Parameters<typeof keepNode>[1]> {
  const store = await mkdtemp(join(scratch, 'store-'));
  await ensureNode(settings, { ...how, store });
  return (await findPinnedNode([store])) ?? expect.unreachable();
}

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-node-'));
  await layOutNode(join(scratch, NAME), `v${official}`);
  await writeFile(join(scratch, NAME, 'LICENSE'), 'terms');
  await writeFile(join(scratch, NAME, 'bin/npm'), 'unwanted');
  await create({ file: join(scratch, 'archive'), cwd: scratch, gzip: true }, [NAME]);
  const archive = await readFile(join(scratch, 'archive'));
  served.set(`${NAME}.tar.gz`, archive);
  served.set('SHASUMS256.txt', `${createHash('sha256').update(archive).digest('hex')}  ${NAME}.tar.gz\n`);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  mirror = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
});

afterAll(async () => {
  server.close().closeAllConnections();
  await rm(scratch, { recursive: true });
});

test("the official archive gives Node and its licence, and a release's Node outlasts the store", async () => {
  const node = await fetched({ mirror });
  expect(Object.keys(node.manifest.files)).toEqual(['bin/node', 'lib/LICENSE']);
  const release = join(scratch, 'release');
  const target = await keepNode(release, node);
  await rm(node.folder, { recursive: true });
  expect(await runCommand([join(release, 'bin', target)])).toContain(`v${official}`);
});

test("a folder may hold conda-forge's version", async () => {
  await layOutNode(join(scratch, 'of-conda/node', conda), `v${conda}`);
  expect((await fetched({ path: join(scratch, 'of-conda') })).version).toBe(conda);
});

test('a Node that does not run as its version is not given to a release', async () => {
  await layOutNode(join(scratch, 'mislabelled/node', official), 'v22.1.0');
  const node = await fetched({ path: join(scratch, 'mislabelled') });
  await expect(keepNode(join(scratch, 'refused'), node)).rejects.toThrow(`does not run as Node ${official}`);
});

test('a folder with no Node is named in a warning, and leaves the store as it was', async () => {
  const [path, store] = [await mkdtemp(join(scratch, 'old-')), join(scratch, 'empty')];
  const warnings: string[] = [];
  await offerNode({ path }, { ...how, store, progress: { ...silent, warn: (line) => warnings.push(line) } });
  expect(warnings).toEqual([expect.stringContaining(`${path} has no node ${official}`)]);
  expect(await readdir(store)).toEqual([]);
});
