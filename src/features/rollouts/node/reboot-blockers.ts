import { readlink, stat } from 'node:fs/promises';
import * as z from 'zod';
import { runCommand } from '../../../base/command.ts';
import { tolerate } from '../../../base/errors.ts';
import { listFolder, readIfExists } from '../../../base/files.ts';

/** What dpkg and rpm lock while they change the host. A kernel package asks for its reboot in the middle of that. */
const PACKAGE_LOCKS = [
  '/var/lib/dpkg/lock-frontend',
  '/var/lib/dpkg/lock',
  '/var/lib/rpm/.rpm.lock',
  '/usr/lib/sysimage/rpm/.rpm.lock',
];

/** On btrfs and overlayfs, stat and /proc/locks name different devices. So the holder's own files are looked at too. */
async function hasOpen(pid: string, path: string): Promise<boolean> {
  const folder = `/proc/${pid}/fd`;
  const targets = (await listFolder(folder)).map((name) => tolerate(readlink(`${folder}/${name}`), 'ENOENT', 'ESRCH'));
  return (await Promise.all(targets)).includes(path);
}

/** Only looks. Taking the lock, even for a moment, would make the package manager fail. */
export async function whoLocks(paths: readonly string[]): Promise<string | undefined> {
  const locks = [...((await readIfExists('/proc/locks')) ?? '').matchAll(/ (-?\d+) ([0-9a-f]+):([0-9a-f]+):(\d+) /g)];
  for (const path of paths) {
    const file = await tolerate(stat(path, { bigint: true }), 'ENOENT', 'ENOTDIR');
    for (const [, pid = '', major, minor] of locks.filter(([, , , , inode]) => inode === String(file?.ino))) {
      const [high, low] = [BigInt(`0x${major}`), BigInt(`0x${minor}`)];
      const device = (high << 8n) | (low & 0xffn) | ((low & ~0xffn) << 12n);
      if (device === file?.dev || (await hasOpen(pid, path))) {
        const program = (await readIfExists(`/proc/${pid}/comm`))?.trim();
        return `the package manager${program ? ` (${program})` : ''}, which holds ${path}`;
      }
    }
  }
  return undefined;
}

/** What, who, why, mode, user and process. */
const inhibitor = z.tuple([z.string(), z.string(), z.string(), z.string(), z.number(), z.number()]);
const answerSchema = z.object({ data: z.tuple([z.array(inhibitor)]) });

/** A lock in the mode "delay" only holds a shutdown up for a moment, and systemd sees to that. */
export function blockingInhibitor(answer: unknown): string | undefined {
  const [all] = answerSchema.parse(answer).data;
  const found = all.find(([what, , , mode]) => what.split(':').includes('shutdown') && mode.startsWith('block'));
  return found && `${found[1]}, which inhibits a shutdown: ${found[2]}`;
}

/** What a reboot must wait for. Before version 257, systemd lets root pass every inhibitor. */
export async function whyNoReboot(): Promise<string | undefined> {
  const logind = ['org.freedesktop.login1', '/org/freedesktop/login1', 'org.freedesktop.login1.Manager'];
  const inhibitors = async (): Promise<string | undefined> =>
    blockingInhibitor(JSON.parse(await runCommand(['busctl', '--json=short', 'call', ...logind, 'ListInhibitors'])));
  // A host whose logind cannot be asked has no inhibitors.
  return (await whoLocks(PACKAGE_LOCKS)) ?? inhibitors().catch(() => undefined);
}
