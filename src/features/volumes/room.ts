import { stat, statfs } from 'node:fs/promises';
import { isRecord } from '../../base/data.ts';
import { tolerate } from '../../base/errors.ts';
import { MiB } from '../../base/input.ts';
import type { Config } from '../../model/config/schema.ts';
import { EVICTION_DEFAULTS, thresholdOf } from '../../model/eviction.ts';
import { dataPlacesOf, flagValue } from '../../model/places.ts';

export interface Space {
  readonly bsize: number;
  readonly blocks: number;
  readonly bavail: number;
  readonly files: number;
  readonly ffree: number;
}

type Limits = Readonly<Record<string, unknown>>;

/** The kubelet's hard and soft thresholds. A flag replaces the config's key, which replaces every default. */
function limitsOf({ config, extraArgs }: Config['programs']['kubelet']): Limits[] {
  const given = (flag: string, key: unknown): Limits | undefined => {
    const pairs = flagValue(extraArgs, flag)?.split(',');
    return pairs ? Object.fromEntries(pairs.map((pair) => pair.trim().split('<'))) : isRecord(key) ? key : undefined;
  };
  const hard = given('eviction-hard', config.evictionHard);
  const defaults = !hard || config.mergeDefaultEvictionSettings ? EVICTION_DEFAULTS : {};
  return [{ ...defaults, ...hard }, given('eviction-soft', config.evictionSoft) ?? {}];
}

/** Whether a disk is nearly full, or near where the kubelet evicts. `signals` are the kubelet's names for that disk. */
export function isShort(space: Space, signals: readonly string[], kubelet: Config['programs']['kubelet']): boolean {
  const measures = [
    { key: 'available', free: space.bavail * space.bsize, total: space.blocks * space.bsize, margin: 10_240 * MiB },
    { key: 'inodesFree', free: space.ffree, total: space.files, margin: 100_000 },
  ];
  return measures.some(({ key, free, total, margin }) => {
    const settings = limitsOf(kubelet).flatMap((limits) => signals.map((signal) => limits[`${signal}.${key}`]));
    const evictsBelow = Math.max(0, ...settings.map((setting) => thresholdOf(setting, total)));
    // Some file systems count no inodes.
    return total > 0 && free < evictsBelow + Math.min(total / 20, margin);
  });
}

export async function needsRoom(root: string, config: Config): Promise<boolean> {
  const { kubelet, containerd } = dataPlacesOf(config);
  const [own, nodefs, imagefs] = await Promise.all(
    [root, kubelet, containerd].map(async (path) => (await tolerate(stat(path), 'ENOENT'))?.dev),
  );
  const signals = Object.entries({ nodefs, imagefs }).flatMap(([signal, disk]) => (disk === own ? [signal] : []));
  return isShort(await statfs(root), signals, config.programs.kubelet);
}
