import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { listFolder, writeDurably } from '../../base/files.ts';
import { defaultsFile } from '../../runtime/store/layout.ts';
import { type Places, removeOldVersions } from './history.ts';

let places: Places;

beforeEach(async () => {
  const state = await mkdtemp(join(tmpdir(), 'history-'));
  const [store, releases] = [join(state, 'store'), join(state, 'releases')];
  places = { state, store, releases, containerdState: join(state, 'run') };
  for (const version of ['1.0.0', '1.1.0', '1.2.0', '1.3.0']) {
    await mkdir(join(store, 'runc', version, 'bin'), { recursive: true });
    await mkdir(join(releases, version), { recursive: true });
  }
});
afterEach(() => rm(places.state, { recursive: true }));

async function runInTurn(component: string, ...versions: string[]): Promise<string[]> {
  const removed: string[] = [];
  for (const version of versions) {
    removed.push(...(await removeOldVersions({ [component]: version }, places)));
  }
  return removed;
}

test('keeps the version in use, the one before, and one that never ran', async () => {
  await defaultsFile(places.store).write({ runc: '1.0.0' });
  expect(await runInTurn('runc', '1.0.0', '1.1.0', '1.1.0', '1.2.0')).toEqual(['runc 1.0.0']);
  expect(await listFolder(join(places.store, 'runc'))).toEqual(['1.1.0', '1.2.0', '1.3.0']);
  expect(await defaultsFile(places.store).read()).toEqual({ runc: '1.2.0' });
});

test('goes by the order in which releases ran, not by their numbers', async () => {
  expect(await runInTurn('holdfast', '1.1.0', '1.2.0', '1.1.0', '1.0.0')).toEqual(['holdfast 1.2.0']);
  expect(await listFolder(places.releases)).toEqual(['1.0.0', '1.1.0', '1.3.0']);
});

test('keeps an old runc for as long as a container needs it', async () => {
  const bundle = join(places.containerdState, 'io.containerd.runtime.v2.task/k8s.io/7f3a');
  const options = { binary_name: join(places.store, 'runc/1.0.0/bin/runc') };
  await writeDurably(join(bundle, 'options.json'), JSON.stringify(options));
  expect(await runInTurn('runc', '1.0.0', '1.1.0', '1.2.0', '1.3.0')).toEqual(['runc 1.1.0']);
  await rm(bundle, { recursive: true });
  expect(await runInTurn('runc', '1.3.0')).toEqual(['runc 1.0.0']);
});

test("passes over a version from the machine image's store", async () => {
  expect(await runInTurn('etcd', '3.4.16', '3.5.16', '3.5.30')).toEqual([]);
});
