import assert from 'node:assert/strict';
import { paths } from '../../../src/model/paths.ts';
import type { World } from './world.ts';

export interface Usage {
  readonly memoryMiB: number;
  readonly descriptors: number;
  /** Holdfast's own state, without the programs' data and the backups. */
  readonly diskMiB: number;
  readonly ageSeconds: number;
}

/** Each daemon's, by lab node. */
export type Usages = Readonly<Record<string, Usage>>;

/** They are fixed, so a leak of any size for each fault crosses them in a long enough run. */
const ALLOWANCES = { memoryMiB: 30, descriptors: 20, diskMiB: 16 } as const;

const SCRIPT = `
  pid=$(systemctl show --value --property=MainPID holdfast)
  ps -o rss=,etimes= -p $pid
  ls /proc/$pid/fd | wc -l
  du -sk --exclude={etcd,containerd,backups,audit} ${paths.state} | cut -f1
`;

export async function measureUsage({ lab, names }: World): Promise<Usages> {
  const measure = async (node: string): Promise<[string, Usage]> => {
    const figures = (await lab.node(node).run(SCRIPT)).split(/\s+/).map(Number);
    assert.equal(figures.length, 4);
    const [memory = 0, ageSeconds = 0, descriptors = 0, disk = 0] = figures;
    return [node, { memoryMiB: Math.round(memory / 1024), descriptors, diskMiB: Math.round(disk / 1024), ageSeconds }];
  };
  return Object.fromEntries(await Promise.all([...names.keys()].map(measure)));
}

export function assertFlat(start: Usages, now: Usages): void {
  for (const [node, before] of Object.entries(start)) {
    for (const key of Object.keys(ALLOWANCES) as (keyof typeof ALLOWANCES)[]) {
      const after = now[node]?.[key] ?? Number.NaN;
      assert.ok(after <= before[key] + ALLOWANCES[key], `${node}: ${key} has grown from ${before[key]} to ${after}`);
    }
  }
}

export function describeUsage({ memoryMiB, descriptors, diskMiB, ageSeconds }: Usage): string {
  return `${memoryMiB} MiB, ${descriptors} descriptors, ${diskMiB} MiB of state, ${ageSeconds} s old`;
}
