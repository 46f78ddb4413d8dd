import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { tryCommand } from '../../base/command.ts';
import { Failure, tolerate } from '../../base/errors.ts';
import { isWithin, listFolder, removeDurably } from '../../base/files.ts';
import { resolveLinks } from '../../base/mounts.ts';
import { listMounts, type Mount } from '../../base/proc.ts';
import { retry } from '../../base/retry.ts';
import { readProcessLink } from '../../base/sockets.ts';
import { SECOND } from '../../base/time.ts';
import { listProcesses } from '../../runtime/processes.ts';
import { listOwnEntries, placesOf } from './files.ts';
import { listDiskPoints, NETWORK_NAMESPACES } from './places.ts';
import { listPodProcesses } from './pods.ts';
import type { Before, Stage } from './scope.ts';

export interface MountOwnership {
  /** The files and folders that reset is to delete. */
  readonly entries: readonly string[];
  readonly diskPoints: readonly string[];
  readonly mountedBefore: readonly string[];
}

/** The mounts inside what is ours, in the order in which they can be undone. */
export function selectOwnMounts(mounts: readonly Mount[], ownership: MountOwnership): Mount[] {
  const { entries, diskPoints, mountedBefore } = ownership;
  const isOurs = (mount: Mount): boolean => {
    if (mountedBefore.includes(mount.path)) {
      return false;
    }
    if (!diskPoints.includes(mount.path)) {
      return entries.some((entry) => isWithin(mount.path, entry));
    }
    // The kubelet binds its folder onto itself to make it shared. Anything else here is the operator's disk.
    return mounts.some(
      (below) =>
        below !== mount &&
        below.source === mount.source &&
        isWithin(mount.path, below.path) &&
        basename(mount.root) === basename(mount.path) &&
        `${below.root}/${mount.path.slice(below.path.length)}`.replace(/\/+/g, '/') === mount.root,
    );
  };
  return mounts
    .filter(isOurs)
    .reverse()
    .sort((first, second) => second.path.length - first.path.length);
}

async function listOwnMounts(before: Before): Promise<Mount[]> {
  return selectOwnMounts(await listMounts(), {
    entries: await listOwnEntries(before, placesOf(before)),
    diskPoints: await Promise.all(listDiskPoints(before.data).map(resolveLinks)),
    mountedBefore: [...before.mounts, ...before.spared],
  });
}

async function unmountAll(mounts: readonly Mount[]): Promise<string> {
  for (const { path } of mounts) {
    // Undoing a mount inside a shared recursive bind would also undo its twin in the folder that was bound.
    if (mounts.some((inner) => inner.path !== path && isWithin(inner.path, path))) {
      await tryCommand(['mount', '--no-canonicalize', '--make-rslave', path]);
    }
  }
  let complaints = '';
  for (let start = 0; start < mounts.length; start += 100) {
    const batch = mounts.slice(start, start + 100).map(({ path }) => path);
    // Resolving the path would hang on a network volume whose server is gone.
    complaints += (await tryCommand(['umount', '--no-canonicalize', '--', ...batch])).stderr;
  }
  return complaints.trim();
}

export const mountStage: Stage = {
  name: 'mounts',
  title: 'Unmount (the data in a volume stays)',
  list: async (before) => (await listOwnMounts(before)).map(({ path }) => path),
  remove: (before) =>
    retry({ timeout: 2 * SECOND }, async () => {
      const complaints = await unmountAll(await listOwnMounts(before));
      const left = await listOwnMounts(before);
      if (left[0]) {
        throw new Failure(`cannot unmount ${left[0].path}, so no file was deleted: ${complaints}`, {
          fix: 'Find what uses it with "fuser -vm PATH" and end that, then run "holdfast reset" again.',
        });
      }
    }),
};

/** The runtime's namespaces for pods. Podman names its own alike, so one with another's process in it is left. */
async function listPodNamespaces(before: Before): Promise<string[]> {
  const candidates = (await listFolder(NETWORK_NAMESPACES))
    .filter((name) => /^cni-[0-9a-f-]{36}$/.test(name))
    .map((name) => `${NETWORK_NAMESPACES}/${name}`)
    .filter((path) => !before.paths.includes(path));
  if (candidates.length === 0) {
    return [];
  }
  const ours = new Set((await listPodProcesses()).map(({ pid }) => pid));
  const others = (await listProcesses()).filter(({ pid }) => !ours.has(pid));
  const inhabited = await Promise.all(others.map(({ pid }) => readProcessLink(pid, 'ns/net')));
  const stats = await Promise.all(candidates.map((path) => tolerate(stat(path), 'ENOENT')));
  return candidates.filter((_, index) => !inhabited.includes(`net:[${stats[index]?.ino}]`));
}

export const namespaceStage: Stage = {
  name: 'namespaces',
  title: "Remove the pods' network namespaces",
  list: listPodNamespaces,
  async remove(before) {
    for (const path of await listPodNamespaces(before)) {
      // It may be unmounted already. If it is still mounted, the removal fails and says so.
      await tryCommand(['umount', '--lazy', path]);
      await removeDurably(path);
    }
  },
};
