import { access, constants, open, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { findProgram } from '../../../base/command.ts';
import { codeOf, tolerate } from '../../../base/errors.ts';
import { exists, isWithin, readIfExists } from '../../../base/files.ts';
import { mountHolding } from '../../../base/mounts.ts';
import { listMounts } from '../../../base/proc.ts';
import { paths } from '../../../model/paths.ts';
import { dataPlacesOf } from '../../../model/places.ts';
import {
  defineCheck,
  failure,
  type Obstacle,
  type PreflightCheck,
  type Subject,
  warning,
} from '../../../runtime/checks/preflight.ts';

/** Bit numbers from linux/capability.h. CAP_SYS_RESOURCE is not here: the programs are set up to do without it. */
const CAPABILITIES = { CAP_CHOWN: 0n, CAP_KILL: 5n, CAP_NET_ADMIN: 12n, CAP_SYS_CHROOT: 18n, CAP_SYS_ADMIN: 21n };

export function judgePrivileges({ uid, capabilities }: { uid: number; capabilities: bigint }): Obstacle[] {
  if (uid !== 0) {
    return [failure('holdfast is not running as root', 'Run it again with sudo.')];
  }
  const missing = Object.entries(CAPABILITIES).filter(([, bit]) => ((capabilities >> bit) & 1n) === 0n);
  if (missing.length === 0) {
    return [];
  }
  const names = missing.map(([name]) => name).join(', ');
  return [failure(`root lacks ${names} here`, 'Run on the host itself, or give the container these capabilities.')];
}

async function gatherPrivileges(): Promise<{ uid: number; capabilities: bigint }> {
  const mask = /^CapEff:\s*([0-9a-f]+)$/m.exec((await readIfExists('/proc/self/status')) ?? '')?.[1] ?? '0';
  return { uid: process.getuid?.() ?? -1, capabilities: BigInt(`0x${mask}`) };
}

function judgeSystemd(booted: boolean): Obstacle[] {
  return booted
    ? []
    : [failure('this host was not booted with systemd', 'Use a host that runs systemd, or try "holdfast lab up".')];
}

/** Each entry is met by any one of its commands. */
const COMMANDS = [
  { any: ['ip'], from: 'iproute2' },
  { any: ['iptables', 'nft'], from: 'iptables or nftables' },
  { any: ['mount'], from: 'mount or util-linux' },
  { any: ['umount'], from: 'mount or util-linux' },
];

async function gatherCommands(): Promise<string[]> {
  const names = COMMANDS.flatMap(({ any }) => any);
  const found = await Promise.all(names.map((name) => findProgram(name)));
  return names.filter((_, index) => found[index]);
}

export function judgeCommands(installed: readonly string[]): Obstacle[] {
  return COMMANDS.filter(({ any }) => !any.some((name) => installed.includes(name))).map(({ any, from }) =>
    failure(`there is no ${any.join(' or ')} command`, `Install the package ${from}.`),
  );
}

export function judgeSelinux(enforce: string): Obstacle[] {
  if (enforce.trim() !== '1') {
    return [];
  }
  return [
    failure(
      `SELinux is enforcing, and its stock policy does not let systemd run programs from ${paths.state}`,
      'Run "setenforce 0" and set SELINUX=permissive in /etc/selinux/config, or load a policy and waive this check.',
    ),
  ];
}

export interface FolderFacts {
  readonly path: string;
  readonly mount: string;
  readonly options: readonly string[];
}

function writtenFolders({ role, config }: Subject): string[] {
  const { etcd, etcdLog, kubelet, containerd } = dataPlacesOf(config);
  const own = [paths.state, paths.units, dirname(paths.cniConfig), '/var/log', paths.run];
  return [...own, kubelet, containerd, ...(role === 'server' ? [etcd, etcdLog] : [])];
}

const LINK_FOLDER = '/usr/local/bin';

async function gatherFolders(subject: Subject): Promise<FolderFacts[]> {
  const mounts = await listMounts();
  return Promise.all(
    [...writtenFolders(subject), LINK_FOLDER].map(async (path) => {
      const mount = await mountHolding(path, mounts);
      return { path, mount: mount?.path ?? '/', options: mount?.options ?? [] };
    }),
  );
}

export function judgeFolders(folders: readonly FolderFacts[]): Obstacle[] {
  return folders.flatMap(({ path, mount, options }) => {
    if (options.includes('ro') && path === LINK_FOLDER) {
      const message = `${LINK_FOLDER} is read-only, so holdfast and kubectl get no links there`;
      return [warning(message, 'Nothing else needs /usr. Run holdfast by its full path, or add its folder to PATH.')];
    }
    if (options.includes('ro')) {
      return [failure(`${path} is on a read-only file system`, `Run "mount -o remount,rw ${mount}".`)];
    }
    if (options.includes('noexec') && isWithin(paths.store, path)) {
      const message = `${mount} is mounted noexec, and holdfast runs its programs from ${paths.store}`;
      return [failure(message, `Run "mount -o remount,exec ${mount}", and take noexec out of /etc/fstab.`)];
    }
    return [];
  });
}

export interface Unwritable {
  readonly path: string;
  readonly code: 'EPERM' | 'EROFS';
}

/** Asks the kernel, and writes nothing. What does not exist yet depends on the nearest folder that does. */
export async function findUnwritable(path: string): Promise<Unwritable[]> {
  try {
    const found = await tolerate(stat(path), 'ENOENT');
    if (!found) {
      return await findUnwritable(dirname(path));
    }
    // access() does not notice a file that may only be appended to.
    await (found.isFile() ? (await open(path, 'r+')).close() : access(path, constants.W_OK));
    return [];
  } catch (error) {
    const code = codeOf(error);
    return code === 'EPERM' || code === 'EROFS' ? [{ path, code }] : [];
  }
}

async function gatherUnwritable(subject: Subject): Promise<Unwritable[]> {
  const folders = (await Promise.all(writtenFolders(subject).map(findUnwritable))).flat();
  // The check of folders reports those that are mounted read-only.
  return [...folders.filter(({ code }) => code === 'EPERM'), ...(await findUnwritable(paths.hosts))];
}

export function judgeUnwritable(found: readonly Unwritable[]): Obstacle[] {
  return found.map(({ path, code }) =>
    code === 'EROFS'
      ? failure(`holdfast must write ${path}, which is on a read-only mount`, 'Mount it read-write.')
      : failure(`holdfast must write ${path}, which is immutable or append-only`, `Run "chattr -ia ${path}".`),
  );
}

export const systemChecks: readonly PreflightCheck[] = [
  defineCheck('privileges', gatherPrivileges, judgePrivileges),
  // The test that sd_booted(3) makes.
  defineCheck('systemd', () => exists('/run/systemd/system'), judgeSystemd),
  defineCheck('commands', gatherCommands, judgeCommands),
  defineCheck('selinux', async () => (await readIfExists('/sys/fs/selinux/enforce')) ?? '0', judgeSelinux),
  defineCheck('folders', gatherFolders, judgeFolders),
  defineCheck('writable', gatherUnwritable, judgeUnwritable),
];
