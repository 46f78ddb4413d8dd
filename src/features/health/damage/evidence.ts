import { basename, dirname } from 'node:path';
import type { Config } from '../../../model/config/schema.ts';
import { flagValue } from '../../../model/places.ts';

/** A file that a program has itself called unreadable, and the line in which it did. */
export interface Damage {
  readonly path: string;
  readonly line: string;
}

export const METADATA_FOLDER = 'io.containerd.metadata.v1.bolt';

/** bbolt's words for a file with no sound header. Those for a locked, newer or unopenable one prove no damage. */
const BAD_DATABASE = /invalid database|checksum error|file size too small/;

/**
 * Only the last run counts: an earlier one may have been mended since. Unless the log is of that run alone, it must
 * show where the run began, which it does not at every log level.
 */
export function findDamagedMetadata(log: readonly string[], root: string, ofOneRun: boolean): Damage | undefined {
  const start = log.findLastIndex((line) => line.includes('starting containerd'));
  const lastRun = start < 0 && !ofOneRun ? [] : log.slice(Math.max(0, start));
  const line = lastRun.find((each) => each.includes(METADATA_FOLDER) && BAD_DATABASE.test(each));
  return line === undefined ? undefined : { path: `${root}/${METADATA_FOLDER}/meta.db`, line };
}

/** A checkpoint that is whole but for another policy or other CPUs is refused in the same sentence, and is no damage. */
const BAD_CHECKPOINT = /checkpoint is corrupted|unexpected end of JSON input|invalid character/;
const CHECKPOINT_PATH = /could not restore state from checkpoint.*checkpoint file \\*"([^"\\]+)/;

export function findDamagedCheckpoint(log: readonly string[], root: string): Damage | undefined {
  const line = log.findLast((each) => CHECKPOINT_PATH.test(each)) ?? '';
  const path = CHECKPOINT_PATH.exec(line)?.[1];
  return path && dirname(path) === root && BAD_CHECKPOINT.test(line) ? { path, line } : undefined;
}

const POLICIES: Readonly<Record<string, { readonly key: string; readonly flag: string }>> = {
  cpu_manager_state: { key: 'cpuManagerPolicy', flag: 'cpu-manager-policy' },
  memory_manager_state: { key: 'memoryManagerPolicy', flag: 'memory-manager-policy' },
};

/** Whether the checkpoint may say which CPUs or memory a container has to itself, which nothing else records. */
export function mayPinResources(path: string, { config, extraArgs }: Config['programs']['kubelet']): boolean {
  const policy = POLICIES[basename(path)];
  if (!policy) {
    return false;
  }
  const configuredElsewhere = flagValue(extraArgs, 'config') ?? flagValue(extraArgs, 'config-dir');
  const chosen = flagValue(extraArgs, policy.flag) ?? config[policy.key] ?? 'none';
  return configuredElsewhere !== undefined || String(chosen).toLowerCase() !== 'none';
}
