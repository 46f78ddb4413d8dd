import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { withScratchFolder } from '../../base/scratch.ts';
import { moveEtcdData } from './set-aside.ts';

function onDisk(
  files: readonly string[],
  work: (root: string, move: () => Promise<void>) => Promise<void>,
): Promise<void> {
  return withScratchFolder(join(tmpdir(), 'holdfast-aside-'), async (root) => {
    for (const file of files) {
      await mkdir(dirname(join(root, file)), { recursive: true });
      await writeFile(join(root, file), file);
    }
    await work(root, () => moveEtcdData(`${root}/aside`, { etcd: `${root}/etcd`, etcdLog: `${root}/log` }));
  });
}

test("etcd's data and its log go aside whole, their neighbours stay, and a second run changes nothing", () =>
  onDisk(['etcd/member/snap/db', 'etcd/notes', 'log/1.wal', 'log/notes'], async (root, move) => {
    await move();
    await move();
    expect(await readFile(`${root}/aside/etcd/member/snap/db`, 'utf8')).toBe('etcd/member/snap/db');
    expect(await readFile(`${root}/aside/etcd-wal/1.wal`, 'utf8')).toBe('log/1.wal');
    expect([await readdir(`${root}/etcd`), await readdir(`${root}/log`)]).toEqual([['notes'], ['notes']]);
  }));

test('a run that was killed after the data had moved is followed by the rest of the log', () =>
  onDisk(['aside/etcd/member/snap/db', 'aside/etcd-wal/1.wal', 'log/2.wal'], async (root, move) => {
    await move();
    expect((await readdir(`${root}/aside/etcd-wal`)).sort()).toEqual(['1.wal', '2.wal']);
  }));

test('data that is already aside is never replaced', () =>
  onDisk(['aside/etcd/member/snap/db', 'etcd/member/snap/db'], async (root, move) => {
    await expect(move()).rejects.toThrow(/ENOTEMPTY|EEXIST/);
    for (const file of ['aside/etcd/member/snap/db', 'etcd/member/snap/db']) {
      expect(await readFile(join(root, file), 'utf8')).toBe(file);
    }
  }));
