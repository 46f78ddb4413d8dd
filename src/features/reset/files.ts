import { createHash } from 'node:crypto';
import { readlink, rmdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { runCommand, tryCommand } from '../../base/command.ts';
import { tolerate } from '../../base/errors.ts';
import { exists, isWithin, listFolder, readIfExists } from '../../base/files.ts';
import { resolveLinks } from '../../base/mounts.ts';
import { listMounts } from '../../base/proc.ts';
import { HOUR } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import { listPlacedFiles } from '../../runtime/placed.ts';
import { FOOTPRINT_PATH, type Footprint } from './footprint.ts';
import {
  FOLDERS,
  LINKS,
  LOGIND_DROP_INS,
  movedPlaces,
  PLACES,
  type Place,
  RESTORE_FOLDER,
  SHARED_RUNTIME,
} from './places.ts';
import { listSandboxes } from './pods.ts';
import { type Before, entriesOf, type Stage } from './scope.ts';
import { select } from './select.ts';

export function placesOf({ data }: Before): Place[] {
  return [...PLACES, ...movedPlaces(data)];
}

/** The entries that are both ours and new, by their real folders. None of them is inside another. */
export async function listOwnEntries(before: Pick<Footprint, 'paths'>, places: readonly Place[]): Promise<string[]> {
  const existed = new Set(before.paths);
  const found = await Promise.all(
    places.map(async ({ folder, ours }) => {
      const real = await resolveLinks(folder);
      const names = (await listFolder(folder)).filter((name) => ours.test(name) && !existed.has(join(folder, name)));
      return names.map((name) => join(real, name));
    }),
  );
  const entries = new Set(found.flat());
  return [...entries].filter((path) => !entries.has(dirname(path)));
}

/**
 * Deletes a file or folder, follows no link, and goes round every mount.
 * The mount table decides, because a bind mount from the same disk looks like any other folder.
 */
export async function deleteAroundMounts(path: string, mountPoints: readonly string[]): Promise<void> {
  if (mountPoints.includes(path)) {
    return;
  }
  if (mountPoints.some((point) => isWithin(point, path))) {
    for (const name of await listFolder(path)) {
      await deleteAroundMounts(join(path, name), mountPoints);
    }
    return;
  }
  // rm(1) copes with any name and depth that an image may hold, and also stops at a disk mounted this instant.
  await runCommand(['rm', '--recursive', '--force', '--one-file-system', '--', path], { timeout: HOUR });
}

/** What our pods have in folders that other container runtimes use too. */
async function listSandboxFiles(before: Before): Promise<string[]> {
  const sandboxes = await listSandboxes(before);
  const results = (await listFolder(paths.cniResults)).filter((name) => sandboxes.some((id) => name.includes(id)));
  // A shim names its socket by this hash.
  const hash = (id: string): string =>
    createHash('sha256').update(`${paths.containerdSocket}/k8s.io/${id}`).digest('hex');
  const hashes = new Set(sandboxes.map(hash));
  const bound = (await readIfExists('/proc/net/unix')) ?? '';
  const sockets = (await listFolder(`${SHARED_RUNTIME}/s`))
    .filter((name) => hashes.has(name) || !bound.includes(name))
    .map((name) => `${SHARED_RUNTIME}/s/${name}`)
    .filter((path) => !before.paths.includes(path));
  return [...results.map((name) => join(paths.cniResults, name)), ...sockets];
}

async function listOwnLinks(): Promise<string[]> {
  const targets = await Promise.all(LINKS.map((link) => tolerate(readlink(link), 'ENOENT', 'ENOTDIR', 'EINVAL')));
  return LINKS.filter((link, index) => isWithin(resolve(dirname(link), targets[index] ?? '.'), paths.state));
}

/** What a second run of reset needs, which is holdfast itself and its notes, in the order of its going. */
const NEEDED_TO_RESUME = [paths.journal, FOOTPRINT_PATH, paths.releases];

async function listFiles(before: Before): Promise<{ early: string[]; last: string[] }> {
  const [placed, entries, shared, needed] = await Promise.all([
    // With that record damaged, the files count as the user's.
    listPlacedFiles().catch(() => []),
    listOwnEntries(before, placesOf(before)),
    listSandboxFiles(before),
    Promise.all(NEEDED_TO_RESUME.map(resolveLinks)),
  ]);
  const unpacked = await select([RESTORE_FOLDER], exists);
  const own = entries.filter((path) => !needed.includes(path) && !before.spared.includes(path));
  const early = [...placed, ...unpacked, ...shared, ...own];
  return { early, last: [...needed.filter((path) => entries.includes(path)), ...(await listOwnLinks())] };
}

/** What is spared is gone round, as a mount is. */
export async function deleteAll(targets: readonly string[], spared: readonly string[]): Promise<void> {
  const untouched = [...(await listMounts()).map(({ path }) => path), ...(await select(spared, exists))];
  for (const path of targets) {
    await deleteAroundMounts(path, untouched);
  }
}

/** A folder that holds anything, or has a disk mounted on it, refuses. */
async function removeEmptyFolders(before: Before): Promise<void> {
  const folders = [...FOLDERS, ...movedPlaces(before.data).map(({ folder }) => folder)].sort().reverse();
  for (const folder of folders.filter((path) => !before.paths.includes(path))) {
    await tolerate(rmdir(folder), 'ENOENT', 'ENOTEMPTY', 'ENOTDIR', 'EBUSY', 'EROFS');
  }
}

export const fileStage: Stage = {
  name: 'files',
  title: 'Delete files',
  async list(before) {
    const { early, last } = await listFiles(before);
    return [...early, ...last].sort();
  },
  async remove(before) {
    const { early } = await listFiles(before);
    await deleteAll(early, before.spared);
    // A disk mounted on one of the folders hid its entries from the first round.
    await deleteAll((await listFiles(before)).early, before.spared);
    await removeEmptyFolders(before);
    if (early.some((path) => isWithin(path, LOGIND_DROP_INS))) {
      // logind need not be running.
      await tryCommand(['systemctl', 'kill', '--signal=SIGHUP', 'systemd-logind.service']);
    }
    // The deletions must be on disk before the notes that would let a reset find them again are gone.
    await runCommand(['sync', '--file-system', paths.state, paths.units], { timeout: HOUR });
  },
};

/** The last act. It is one command, so that a kill of holdfast cannot land in the middle of it. */
export async function removeOwnTraces(before: Before): Promise<void> {
  const mountPoints = (await listMounts()).map(({ path }) => path);
  const { last } = await listFiles(before);
  const plain = last.filter((path) => ![...mountPoints, ...before.spared].some((point) => isWithin(point, path)));
  await runCommand(['rm', '--recursive', '--force', '--one-file-system', '--', ...plain]);
  await deleteAll(
    last.filter((path) => !plain.includes(path)),
    before.spared,
  );
  await removeEmptyFolders(before);
}

/** What is still in holdfast's and its programs' folders, for the user to decide on. */
export async function listLeftovers({ data }: Before): Promise<string[]> {
  const folders = new Set([paths.state, paths.kubelet, paths.cniConfig, ...Object.values(data)]);
  const found = await Promise.all([...folders].map(entriesOf));
  return [...((await exists(paths.config)) ? [paths.config] : []), ...found.flat()];
}
