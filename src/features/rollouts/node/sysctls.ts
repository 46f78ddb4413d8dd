import { writeFile } from 'node:fs/promises';
import { codeOf, Failure, messageOf, tolerate } from '../../../base/errors.ts';
import { readIfExists } from '../../../base/files.ts';
import type { Disk } from './disk.ts';

/** As in sysctl.d(5): if the first separator is a dot, dots and slashes trade places. */
function fileOf(disk: Disk, key: string): string {
  const swapped = key.replace(/[./]/g, (separator) => (separator === '.' ? '/' : '.'));
  return disk.pathOf(`/proc/sys/${/^[^/]*\./.test(key) ? swapped : key}`);
}

/** Undefined for a sysctl that does not exist, or that can only be written. */
export async function readSysctl(disk: Disk, key: string): Promise<string | undefined> {
  return (await tolerate(readIfExists(fileOf(disk, key)), 'EACCES', 'EIO'))?.trim();
}

export async function writeSysctl(disk: Disk, key: string, value: string): Promise<void> {
  if ((await readSysctl(disk, key)) === value) {
    return;
  }
  try {
    await writeFile(fileOf(disk, key), `${value}\n`);
  } catch (cause) {
    const reasons: Record<string, string> = {
      ENOENT: 'this kernel has no such sysctl',
      EINVAL: 'the kernel refuses it',
    };
    throw new Failure(`cannot set ${key} to ${value}: ${reasons[codeOf(cause) ?? ''] ?? messageOf(cause)}`, { cause });
  }
}
