import assert from 'node:assert/strict';
import { paths } from '../../../src/model/paths.ts';
import { eventually } from '../../support/eventually.ts';
import { roleOf } from './schedule.ts';
import { PATIENCE, type World } from './world.ts';

export interface Usage {
  readonly memoryMiB: number;
  readonly descriptors: number;
  /** Holdfast's own state, without the programs, their data and the backups. */
  readonly files: number;
  readonly diskMiB: number;
  readonly ageSeconds: number;
  /** Differs for each start of the daemon. */
  readonly life: string;
}

/** Each daemon's, by lab node. */
export type Usages = Readonly<Record<string, Usage>>;

/** They are fixed, so a leak of any size for each fault crosses them in a long enough run. */
const ALLOWANCES = { memoryMiB: 30, descriptors: 20, files: 100, diskMiB: 16 } as const;
/** How far a series may rise from its second third to its last, and still be level. */
export const SLACK = { memoryMiB: 4, descriptors: 4, files: 10, diskMiB: 2 } as const;

const SCRIPT = `
  pid=$(systemctl show --value --property=MainPID holdfast)
  ps -o rss=,etimes= -p $pid
  ls /proc/$pid/fd | wc -l
  for unit in --inodes -k; do du -s $unit --exclude={etcd,containerd,backups,audit,store,releases,volumes} ${paths.state} | cut -f1; done
  systemctl show --value --property=InvocationID holdfast
`;

export async function measureUsage({ lab, names }: World): Promise<Usages> {
  const measure = async (node: string): Promise<[string, Usage]> => {
    const words = (await lab.node(node).run(SCRIPT)).split(/\s+/);
    assert.equal(words.length, 6);
    const [memory = 0, ageSeconds = 0, descriptors = 0, files = 0, disk = 0] = words.map(Number);
    const [memoryMiB, diskMiB] = [Math.round(memory / 1024), Math.round(disk / 1024)];
    return [node, { memoryMiB, descriptors, files, diskMiB, ageSeconds, life: words[5] ?? '' }];
  };
  return Object.fromEntries(await Promise.all([...names.keys()].map(measure)));
}

/** The leader holds some 20 connections more, and any server may come to lead. So descriptors count from the most of its role. */
function assertFlat(start: Usages, now: Usages): void {
  for (const [node, own] of Object.entries(start)) {
    const peers = Object.entries(start).filter(([other]) => roleOf(other) === roleOf(node));
    for (const key of Object.keys(ALLOWANCES) as (keyof typeof ALLOWANCES)[]) {
      const before = key === 'descriptors' ? Math.max(...peers.map(([, usage]) => usage[key])) : own[key];
      const after = now[node]?.[key] ?? Number.NaN;
      assert.ok(after <= before + ALLOWANCES[key], `${node}: ${key} has grown from ${before} to ${after}`);
    }
  }
}

/** A scheduled backup may be under way, with a snapshot in the state folder. A leak is what stays. */
export function untilFlat(world: World, start: Usages): Promise<Usages> {
  return eventually(async () => {
    const now = await measureUsage(world);
    assertFlat(start, now);
    return now;
  }, PATIENCE);
}
