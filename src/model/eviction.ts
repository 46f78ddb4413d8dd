import { MiB } from '../base/input.ts';

/** The kubelet's hard thresholds for disks, where its config sets none. */
export const EVICTION_DEFAULTS: Readonly<Record<string, string>> = {
  'nodefs.available': '10%',
  'nodefs.inodesFree': '5%',
  'imagefs.available': '15%',
  'imagefs.inodesFree': '5%',
};
const UNITS: Readonly<Record<string, number>> = { Ki: 1024, Mi: MiB, Gi: 1024 * MiB, k: 1e3, M: 1e6, G: 1e9 };

/** An eviction threshold such as "10%" or "500Mi", in the units of `total`. */
export function thresholdOf(setting: unknown, total: number): number {
  const [, amount = '0', unit = ''] = /^([\d.]{1,15})(\S{0,2})$/.exec(String(setting)) ?? [];
  // The kubelet takes 100% to mean that the threshold is off.
  return unit === '%' ? ((Number(amount) % 100) / 100) * total : Number(amount) * (UNITS[unit] ?? 1);
}
