import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeDurably } from '../../base/files.ts';
import type { Claim } from './claims.ts';
import { allManifests, Copies } from './copies.ts';

function claimOf(file: string, more: Partial<Claim> = {}): Claim {
  return { apiVersion: 'v1', kind: 'Secret', namespace: 'default', name: 'a', file, changedAt: 1, hash: 'h', ...more };
}

async function setUp() {
  const root = await mkdtemp(join(tmpdir(), 'holdfast-copies-'));
  onTestFinished(() => rm(root, { recursive: true }));
  const folders = { own: join(root, 'own'), copies: join(root, 'copies') };
  const all = async () => (await allManifests(folders)).map(({ path, content }) => `${path}=${content}`);
  return { folders, all, copies: new Copies(folders) };
}

const serve = (text: string) => async (file: string) => Buffer.from(`${text} ${file}`);

test("a copy follows its server's claims, and outlasts a file that is broken or stranded there", async () => {
  const { copies, all } = await setUp();
  await copies.follow('two', [claimOf('a.yaml'), claimOf('sub/b.yaml'), claimOf('c.yaml')], serve('first'));
  const later = [claimOf('a.yaml', { hash: 'new' }), claimOf('sub/b.yaml', { kept: 'stranded' })];
  await copies.follow('two', later, serve('second'));
  expect(await all()).toEqual(['a.yaml=second a.yaml', 'sub/b.yaml=first sub/b.yaml']);
});

test('a name that leads out of the folder is not followed', async () => {
  const { copies, all } = await setUp();
  await copies.follow('two', [claimOf('../../own/a.yaml'), claimOf('/a.yaml'), claimOf('b.yaml')], serve('x'));
  expect(await all()).toEqual(['b.yaml=x b.yaml']);
});

test('equal files count once, and different ones of one name both stay', async () => {
  const { copies, all, folders } = await setUp();
  await writeDurably(join(folders.own, 'a.yaml'), 'x a.yaml');
  await writeDurably(join(folders.own, 'b.yaml'), 'mine');
  await copies.follow('two', [claimOf('a.yaml'), claimOf('b.yaml')], serve('x'));
  expect(await all()).toEqual(['a.yaml=x a.yaml', 'b.yaml=mine', 'b.two.yaml=x b.yaml']);
});

test("a former server's manifest is kept and named until a present server has it", async () => {
  const { copies, folders } = await setUp();
  await copies.follow('two', [claimOf('a.yaml')], serve('x'));
  expect(await copies.orphans(['two'])).toEqual([]);
  expect(await copies.orphans([])).toEqual([join(folders.copies, 'two/a.yaml')]);
  await writeDurably(join(folders.own, 'moved.yaml'), 'x a.yaml');
  expect(await copies.orphans([])).toEqual([]);
});
