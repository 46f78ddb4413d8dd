import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { EtcdPlaces } from './inspect.ts';
import { setDataAside, setLearnersCopyAside } from './set-aside.ts';

async function placesWithLogIn(log: string): Promise<EtcdPlaces> {
  const etcd = await mkdtemp(join(tmpdir(), 'set-aside-'));
  onTestFinished(() => rm(etcd, { recursive: true }));
  return { etcd, etcdLog: join(etcd, log) };
}

async function fill({ etcd, etcdLog }: EtcdPlaces, text: string): Promise<void> {
  for (const folder of [join(etcd, 'member'), etcdLog]) {
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, 'data'), text);
  }
}

function contentsOf(folders: readonly string[]): Promise<string[]> {
  return Promise.all(folders.map((folder) => readFile(join(folder, 'data'), 'utf8')));
}

test('a log that lies apart is set aside with its database, and a repeat moves nothing', async () => {
  const places = await placesWithLogIn('log');
  await fill(places, 'voter');
  const moved = await setDataAside(places);
  expect(await setDataAside(places)).toEqual([]);
  expect(await contentsOf(moved)).toEqual(['voter', 'voter']);
});

test("a learner's copy replaces the one before it, and never a voter's data", async () => {
  const places = await placesWithLogIn('member/wal');
  await fill(places, 'voter');
  const kept = await setDataAside(places);
  await fill(places, 'first');
  await setLearnersCopyAside(places);
  await fill(places, 'second');
  expect(await contentsOf([...kept, ...(await setLearnersCopyAside(places))])).toEqual(['voter', 'second']);
  expect(await readdir(places.etcd)).toHaveLength(2);
});
