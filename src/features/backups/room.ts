import { stat, statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Failure, tolerate } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';

/** etcd stops if it cannot make its next log file, of 64 MB. */
const LEFT_FOR_ETCD = 64 * MiB;
const TMPFS = 0x01021994;

export function inMiB(bytes: number): string {
  return `${(bytes / MiB).toFixed(1)} MiB`;
}

/** Refuses work that would fill the disk on which a folder is, or will be made. */
export async function requireRoom(folder: string, bytes: number, what: string): Promise<void> {
  const disk = await tolerate(statfs(folder), 'ENOENT');
  if (!disk) {
    return requireRoom(dirname(folder), bytes, what);
  }
  const [free, needed] = [disk.bavail * disk.bsize, bytes + LEFT_FOR_ETCD];
  if (free < needed) {
    throw new Failure(`there is no room for ${what}: ${folder} has ${inMiB(free)} free, and needs ${inMiB(needed)}`, {
      fix: 'Free some space there. "holdfast backup list" shows what backups and set-aside data take.',
    });
  }
}

export async function sharesDisk(path: string, others: readonly string[]): Promise<boolean> {
  const [own, ...rest] = await Promise.all([path, ...others].map((each) => tolerate(stat(each), 'ENOENT')));
  return rest.some((other) => other?.dev === own?.dev);
}

/** Whether a file would outlast the disks of these folders. */
export async function liesApartFrom(file: string, folders: readonly string[]): Promise<boolean> {
  return !(await sharesDisk(file, folders)) && (await statfs(file)).type !== TMPFS;
}
