import { randomBytes } from 'node:crypto';
import { mkdir, readdir, readFile, rmdir, writeFile } from 'node:fs/promises';
import { basename, join, relative } from 'node:path';
import { tolerate } from '../base/errors.ts';
import { exists, readIfExists } from '../base/files.ts';
import { listMounts, type Mount, sendSignal } from '../base/proc.ts';
import { waitFor } from '../base/retry.ts';
import { SECOND } from '../base/time.ts';
import { type Stored, storedFile } from '../runtime/stored.ts';
import type { Lab } from './layout.ts';

const CGROUP_PREFIX = 'holdfast-lab-';

/** Labs in different folders may share a name, so the name alone is not enough. */
export function newCgroupName(lab: Lab): string {
  return `${CGROUP_PREFIX}${lab.name}-${randomBytes(3).toString('hex')}`;
}

export function isLabCgroup(folder: string): boolean {
  return basename(folder).startsWith(CGROUP_PREFIX);
}

/** A process's place in one cgroup hierarchy. */
export interface Placement {
  /** As /proc/PID/cgroup names them: "cpu,cpuacct", "name=systemd", or "" for cgroup v2. */
  readonly controllers: string;
  readonly mount: string;
  readonly folder: string;
}

/** Joins /proc/PID/cgroup with the mount table. A hierarchy that is not mounted is left out. */
export function parsePlacements(cgroupFile: string, mounts: readonly Mount[]): Placement[] {
  return [...cgroupFile.matchAll(/^\d+:([^:\n]*):(.*)$/gm)].flatMap(([, controllers = '', path = '/']) => {
    const shows = (mount: Mount): boolean =>
      controllers === ''
        ? mount.type === 'cgroup2'
        : mount.type === 'cgroup' && controllers.split(',').every((name) => mount.options.includes(name));
    const mount = mounts.findLast((each) => each.path.startsWith('/sys/fs/cgroup') && shows(each));
    return mount ? [{ controllers, mount: mount.path, folder: join(mount.path, relative(mount.root, path)) }] : [];
  });
}

export async function placementsOf(pid: number): Promise<Placement[]> {
  const placements = parsePlacements(await readFile(`/proc/${pid}/cgroup`, 'utf8'), await listMounts());
  // cgroup2 mounted at the top hides whatever was mounted below it.
  const unified = placements.filter((placement) => placement.mount === '/sys/fs/cgroup');
  return unified.length > 0 ? unified : placements;
}

/** The lab's cgroup in each hierarchy, recorded before it is made. Every process of the lab is below these. */
export function cgroupsFile(lab: Lab): Stored<{ folders: string[] }> {
  return storedFile(lab.cgroups, {
    parse(value) {
      const { folders } = value as { folders: string[] };
      // Everything in these gets killed, so accept no cgroup but a lab's.
      if (!folders.every(isLabCgroup)) {
        throw new Error('it names a cgroup of something else');
      }
      return { folders };
    },
  });
}

export async function makeCgroup(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  // A v1 cpuset takes no process until it has been given CPUs and memory.
  if (await exists(join(folder, 'tasks'))) {
    for (const file of ['cpuset.cpus', 'cpuset.mems']) {
      const inherited = await readIfExists(join(folder, '..', file));
      if (inherited !== undefined) {
        await writeFile(join(folder, file), inherited);
      }
    }
  }
}

/** Hands a v2 cgroup's controllers to its children. The kernel refuses some while the cgroup itself has processes. */
export async function delegateControllers(folder: string): Promise<void> {
  const available = (await readIfExists(join(folder, 'cgroup.controllers'))) ?? '';
  for (const controller of available.split(/\s+/).filter(Boolean)) {
    await tolerate(writeFile(join(folder, 'cgroup.subtree_control'), `+${controller}`), 'EBUSY', 'EINVAL', 'ENOTSUP');
  }
}

/** Wraps a command so that it enters the cgroups before it runs. */
export function inCgroups(folders: readonly string[], argv: readonly string[]): string[] {
  const script = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit 125; shift; done; shift; exec "$@"';
  return ['/bin/sh', '-c', script, 'holdfast-lab', ...folders, '--', ...argv];
}

/** Kills every process in and below the cgroups, and removes them. */
export async function destroyCgroups(folders: readonly string[]): Promise<void> {
  await waitFor({ what: "the lab's processes to end", timeout: 60 * SECOND, interval: 20 }, async () => {
    const emptied = await Promise.all(folders.map(sweep));
    return emptied.every(Boolean);
  });
}

/** One pass over a tree, leaves first. Says whether the tree is gone. */
async function sweep(folder: string): Promise<boolean> {
  const vanished = ['ENOENT', 'ENODEV'];
  // On v1 a frozen process does not die until it is thawed.
  await tolerate(writeFile(join(folder, 'freezer.state'), 'THAWED', { flag: 'r+' }), ...vanished);
  const pids = (await tolerate(readFile(join(folder, 'cgroup.procs'), 'utf8'), ...vanished, 'ENOTSUP')) ?? '';
  for (const pid of pids.split('\n').map(Number)) {
    if (pid > 0) {
      sendSignal(pid, 'SIGKILL');
    }
  }
  for (const entry of (await tolerate(readdir(folder, { withFileTypes: true }), ...vanished)) ?? []) {
    if (entry.isDirectory()) {
      await sweep(join(folder, entry.name));
    }
  }
  await tolerate(rmdir(folder), 'EBUSY', ...vanished);
  return !(await exists(folder));
}
