// A host's volumes. A folder's name is its whole record, so each change is one rename, and a disk speaks for itself:
//
//   ROOT/NAME_NAMESPACE_CLAIM/data                   in use, or kept
//   ROOT/deleted/until-TIME_NAME_NAMESPACE_CLAIM     set aside
//   ROOT/deleted/going_NAME_NAMESPACE_CLAIM          being deleted, and no longer whole

import { chmod, mkdir, readdir, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { runCommand } from '../../base/command.ts';
import { Failure, tolerate } from '../../base/errors.ts';
import { exists, isWithin, makeFolder, syncFolder } from '../../base/files.ts';
import { resolveLinks } from '../../base/mounts.ts';
import type { Mount } from '../../base/proc.ts';
import { HOUR } from '../../base/time.ts';
import type { Folder, Identity } from './routes.ts';

export const DELETED = 'deleted';

const TITLE = '(pvc-[0-9a-f-]{36})_([a-z0-9.-]+)_([a-z0-9.-]+)';
const IN_PLACE = new RegExp(`^()${TITLE}$`);
const SET_ASIDE = new RegExp(`^until-(\\d{8}T\\d{6}Z)_${TITLE}$`);
const GOING = new RegExp(`^going_${TITLE}$`);
const LATEST = Date.UTC(9999, 0);

/** With the longest namespace and a time before it, this just fits the 255 bytes of a file's name. */
function titleOf({ name, namespace, claim }: Identity): string {
  return `${name}_${namespace}_${claim.slice(0, 125)}`;
}

/** A link is never taken for a volume. */
async function subfolders(parent: string, pattern: RegExp): Promise<RegExpExecArray[]> {
  const entries = (await tolerate(readdir(parent, { withFileTypes: true }), 'ENOENT', 'ENOTDIR')) ?? [];
  return entries
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => pattern.exec(name))
    .filter((match) => match !== null);
}

async function foldersIn(parent: string, pattern: RegExp): Promise<Folder[]> {
  return (await subfolders(parent, pattern)).map(([entry, time, name = '', namespace = '', claim = '']) => {
    const folder = { name, namespace, claim, path: join(parent, entry, 'data') };
    return time ? { ...folder, until: Date.parse(time.replace(/(....)(..)(.....)(..)/, '$1-$2-$3:$4:')) } : folder;
  });
}

/** Those in place come first, and then those set aside, the soonest to go first. */
export async function listFolders(roots: readonly string[]): Promise<Folder[]> {
  const found = await Promise.all(
    roots.flatMap((root) => [foldersIn(root, IN_PLACE), foldersIn(join(root, DELETED), SET_ASIDE)]),
  );
  return found.flat().sort((one, other) => (one.until ?? 0) - (other.until ?? 0));
}

async function move(from: string, to: string): Promise<void> {
  await rename(from, to);
  await Promise.all([from, to].map((path) => syncFolder(dirname(path))));
}

/** Any user of a pod may write to the data, and the folder around it keeps the host's users out. Gives the data's path. */
export async function makeVolume(root: string, identity: Identity): Promise<string> {
  const folder = join(root, titleOf(identity));
  const [draft, data] = [join(folder, 'draft'), join(folder, 'data')];
  await makeFolder(root);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (!(await exists(data))) {
    await mkdir(draft, { recursive: true });
    await chmod(draft, 0o777);
    await syncFolder(draft);
    await rename(draft, data);
  }
  await Promise.all([folder, root].map(syncFolder));
  return data;
}

export async function setAside(folder: Folder, until: number): Promise<void> {
  const from = dirname(folder.path);
  const parent = join(dirname(from), DELETED);
  const time = new Date(Math.min(until, LATEST)).toISOString().replace(/[-:]|\.\d+/g, '');
  await makeFolder(parent, 0o700);
  await move(from, join(parent, `until-${time}_${titleOf(folder)}`));
}

/** The folder in which the volume was made. */
export function rootOf({ path, until }: Folder): string {
  return join(path, until === undefined ? '../..' : '../../..');
}

/** Gives the data's path, which is the one that it had before. */
export async function bringBack(folder: Folder): Promise<string> {
  const to = join(rootOf(folder), titleOf(folder));
  await move(dirname(folder.path), to);
  return join(to, 'data');
}

/** Refuses while something is mounted in the folder, or any of it is mounted elsewhere, as for a pod. */
async function requireUnused(folder: string, mounts: readonly Mount[]): Promise<void> {
  const real = await resolveLinks(folder);
  const user = mounts.find(({ path, root }) => isWithin(path, real) || root.split('/').includes(basename(real)));
  if (user) {
    throw new Failure(`it is in use by the mount at ${user.path}`);
  }
}

/** From here on the data cannot be brought back. Gives the folder for `erase`. */
export async function condemn(folder: Folder, mounts: readonly Mount[]): Promise<string> {
  const from = dirname(folder.path);
  const to = join(dirname(from), `going_${titleOf(folder)}`);
  await requireUnused(from, mounts);
  await move(from, to);
  return to;
}

export async function listCondemned(root: string): Promise<string[]> {
  return (await subfolders(join(root, DELETED), GOING)).map(([entry]) => join(root, DELETED, entry));
}

export async function erase(condemned: string, mounts: readonly Mount[], signal?: AbortSignal): Promise<void> {
  await requireUnused(condemned, mounts);
  // rm(1) follows no link, and copes with any name and depth that a pod may have made.
  await runCommand(['rm', '--recursive', '--force', '--one-file-system', '--', condemned], { timeout: HOUR, signal });
}
