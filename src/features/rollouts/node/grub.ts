import { readFile } from 'node:fs/promises';
import { Failure } from '../../../base/errors.ts';
import { exists, isWithin, readIfExists, removeDurably, writeDurably } from '../../../base/files.ts';
import { parseMounts } from '../../../base/proc.ts';
import { withBlock } from './block.ts';
import type { Disk } from './disk.ts';
import type { System } from './host.ts';

// Kernel arguments are tried in a copy of the default entry that GRUB boots once. A kernel that does not come up is
// followed by the unchanged default. Only arguments that have proved themselves go into the default.

const MENU = '/boot/grub/grub.cfg';
const CUSTOM_MENU = '/boot/grub/custom.cfg';
const ENVIRONMENT = '/boot/grub/grubenv';
const DEFAULTS = '/etc/default/grub.d/zz-holdfast.cfg';
const ENTRY = 'holdfast-trial';
/** Where GRUB can write its environment block, and so forget the one-shot entry. */
const WRITABLE_FILE_SYSTEMS = ['ext2', 'ext3', 'ext4', 'xfs', 'vfat'];

interface Machine {
  readonly disk: Disk;
  readonly system: Pick<System, 'run'>;
}

function defaultEntryBody(menu: string): string[] | undefined {
  const body = /^menuentry .*\{\n([\s\S]*?)\n\}/m.exec(menu)?.[1]?.split('\n');
  return body?.some((line) => /^\s*linux(efi|16)?\s/.test(line)) ? body : undefined;
}

/** Why a failed boot would not fall back on this host, if it would not. */
export async function whyNoKernelArguments(disk: Disk): Promise<string | undefined> {
  const read = async (path: string): Promise<string> => (await readIfExists(disk.pathOf(path))) ?? '';
  const menu = await read(MENU);
  if (!menu || !(await read('/proc/cmdline')).includes('BOOT_IMAGE=')) {
    return `it was not booted by GRUB from ${MENU}, as Debian and Ubuntu are`;
  }
  if (!(await read('/usr/sbin/grub-mkconfig')).includes('default/grub.d')) {
    return 'its grub-mkconfig does not read /etc/default/grub.d';
  }
  if (!menu.includes('next_entry') || !menu.includes('custom.cfg') || !(await exists(disk.pathOf(ENVIRONMENT)))) {
    return `${MENU} has no way to boot an entry only once`;
  }
  if (!/^\s*set default="0"$/m.test(menu) || !defaultEntryBody(menu)) {
    return "GRUB's default is not the first entry of its menu (GRUB_DEFAULT=0)";
  }
  const mount = parseMounts(await read('/proc/self/mountinfo'))
    .filter(({ path }) => isWithin(ENVIRONMENT, path))
    .sort((first, second) => first.path.length - second.path.length)
    .at(-1);
  if (!mount || !WRITABLE_FILE_SYSTEMS.includes(mount.type) || /^\/dev\/(mapper\/|md|dm-)/.test(mount.source)) {
    return `GRUB cannot write to ${mount?.type} on ${mount?.source}, so it would boot a failed entry again`;
  }
  return undefined;
}

function markerOf(trial: string): string {
  return `holdfast.trial=${trial.replace(/[^A-Za-z0-9-]/g, '')}`;
}

function trialLine(line: string, change: ArgumentChange, trial: string): string {
  const words = line.trim().split(/\s+/);
  for (const argument of change.from) {
    const index = words.lastIndexOf(argument);
    words.splice(index, index === -1 ? 0 : 1);
  }
  // Without panic=, a kernel that cannot find its root would wait for ever instead of falling back.
  return `\t${[...words, 'panic=10', ...change.to, markerOf(trial)].join(' ')}`;
}

async function setTrialEntry(disk: Disk, lines: readonly string[]): Promise<void> {
  const path = disk.pathOf(CUSTOM_MENU);
  const menu = withBlock((await exists(path)) ? await readFile(path) : Buffer.alloc(0), lines);
  await (menu.length > 0 ? writeDurably(path, menu, 0o600) : removeDurably(path));
}

export interface ArgumentChange {
  readonly from: readonly string[];
  readonly to: readonly string[];
}

/** Makes the next boot, and only that one, use the new arguments. */
export async function armTrial({ disk, system }: Machine, change: ArgumentChange, trial: string): Promise<void> {
  const body = defaultEntryBody(await readFile(disk.pathOf(MENU), 'utf8'));
  if (!body) {
    throw new Failure(`${MENU} has no Linux entry to copy`);
  }
  const lines = body.map((line) => (/^\s*linux(efi|16)?\s/.test(line) ? trialLine(line, change, trial) : line));
  await setTrialEntry(disk, [`menuentry 'Trial of new kernel arguments' --id ${ENTRY} {`, ...lines, '}']);
  await system.run(['grub-editenv', disk.pathOf(ENVIRONMENT), 'set', `next_entry=${ENTRY}`]);
  await system.run(['sync', '--file-system', disk.pathOf(ENVIRONMENT)]);
}

export async function bootedTrial(disk: Disk, trial: string): Promise<boolean> {
  return (await readFile(disk.pathOf('/proc/cmdline'), 'utf8')).split(/\s+/).includes(markerOf(trial));
}

/** Makes these the arguments of every boot from now on, and ends any trial. */
export async function keepArguments({ disk, system }: Machine, kept: readonly string[]): Promise<void> {
  if ((await readIfExists(disk.pathOf(ENVIRONMENT)))?.includes(`next_entry=${ENTRY}`)) {
    await system.run(['grub-editenv', disk.pathOf(ENVIRONMENT), 'unset', 'next_entry']);
  }
  await setTrialEntry(disk, []);
  // The variable for all entries but the recovery ones, which stay as the distribution made them.
  const setting = `GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT ${kept.join(' ')}"`;
  const path = disk.pathOf(DEFAULTS);
  await (kept.length > 0
    ? writeDurably(path, `# Written by holdfast from MachineConfigs.\n${setting}\n`, 0o644)
    : removeDurably(path));
  await system.run(['grub-mkconfig', '--output', disk.pathOf(MENU)]);
  await system.run(['sync', '--file-system', disk.pathOf(MENU)]);
}
