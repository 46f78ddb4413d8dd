import { createReadStream } from 'node:fs';
import { cp, lstat, rename, rm, rmdir, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { codeOf, tolerate } from '../../base/errors.ts';
import { exists, linkDurably, listFolder, makeFolder, syncFolder } from '../../base/files.ts';
import { writeOutput } from '../../base/output-file.ts';
import type { Progress } from '../../base/progress.ts';
import { paths } from '../../model/paths.ts';
import type { EtcdPlaces } from '../etcd/data/inspect.ts';

export const SET_ASIDE: string = `${paths.state}/set-aside`;

export function asideOf({ epoch }: { readonly epoch: number }): string {
  return join(SET_ASIDE, `before-epoch-${epoch}`);
}

/** All of a member's data. Its parent may be a disk of its own, which can be neither renamed nor moved into. */
export function memberDataOf({ etcd }: EtcdPlaces): string {
  return join(etcd, 'member');
}

export function hasLogApart(places: EtcdPlaces): boolean {
  return places.etcdLog !== join(memberDataOf(places), 'wal');
}

/** Moves etcd's data into `aside`, and copies the node's keys and records there. */
export async function setAside(aside: string, places: EtcdPlaces, progress: Progress): Promise<void> {
  if (await exists(memberDataOf(places))) {
    progress.step(`Setting the old data aside in ${aside}`);
    await copyRecords(aside);
  }
  await moveEtcdData(aside, places);
}

/** Safe to repeat. */
export async function moveEtcdData(aside: string, places: EtcdPlaces): Promise<void> {
  if (await exists(memberDataOf(places))) {
    await moveMemberData(places, join(aside, 'etcd'), basename(aside));
    await syncFolder(aside);
  }
  if (hasLogApart(places)) {
    await moveLog(places.etcdLog, join(aside, 'etcd-wal'));
  }
}

async function copyRecords(aside: string): Promise<void> {
  await makeFolder(aside, 0o700);
  const records = ['node.json', 'cluster.json', 'members.json'].map((name) => join(paths.state, name));
  for (const path of [paths.pki, paths.config, ...records]) {
    await rm(join(aside, basename(path)), { recursive: true, force: true });
    await tolerate(cp(path, join(aside, basename(path)), { recursive: true, dereference: true }), 'ENOENT');
  }
}

/** Data on a disk of its own stays on that disk, under `name`, and `folder` becomes a link to it. */
async function moveMemberData(places: EtcdPlaces, folder: string, name: string): Promise<void> {
  await makeFolder(folder, 0o700);
  try {
    await rename(memberDataOf(places), join(folder, 'member'));
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') {
      throw error;
    }
    await makeFolder(join(places.etcd, name), 0o700);
    await rmdir(folder);
    await linkDurably(folder, join(places.etcd, name));
    await rename(memberDataOf(places), join(folder, 'member'));
  }
  await syncFolder(folder);
  await syncFolder(places.etcd);
}

/** Moves the files of etcd's log, and no others, to a folder that may be on another disk. */
export async function moveLog(from: string, to: string): Promise<void> {
  for (const name of (await listFolder(from)).filter((each) => each.endsWith('.wal'))) {
    await makeFolder(to, 0o700);
    await writeOutput({ kind: 'file', path: join(to, name) }, createReadStream(join(from, name)));
    await rm(join(from, name));
    await syncFolder(from);
  }
}

/** The size of all that is set aside, with what links lead to on etcd's own disk. */
export async function setAsideBytes(path: string = SET_ASIDE, depth = 0): Promise<number> {
  const found = await tolerate((depth <= 2 ? stat : lstat)(path), 'ENOENT', 'ELOOP');
  if (!found?.isDirectory()) {
    return found?.size ?? 0;
  }
  const sizes = await Promise.all((await listFolder(path)).map((name) => setAsideBytes(join(path, name), depth + 1)));
  return sizes.reduce((sum, size) => sum + size, 0);
}
