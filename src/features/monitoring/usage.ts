import { readFileSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, MINUTE, monotonic, SECOND } from '../../base/time.ts';
import type { Usage } from './routes.ts';

/** CPU time is counted since boot, so the first sample needs a reading before it. */
const FIRST_SAMPLE = 10 * SECOND;

function percent(part: number, whole: number): number {
  return whole > 0 ? Math.max(0, Math.min(100, Math.round((100 * part) / whole))) : 0;
}

/** The share of all processors' time that was spent working, between two readings of /proc/stat. */
export function cpuUsed(before: string, after: string): number {
  // user, nice, system, idle, iowait, irq, softirq, steal. The guests' time that follows is also in the first two.
  const ticksOf = (stat: string): number[] => stat.split(/\s+/, 9).slice(1).map(Number);
  const earlier = ticksOf(before);
  const spent = ticksOf(after).map((ticks, index) => ticks - (earlier[index] ?? 0));
  const all = spent.reduce((sum, ticks) => sum + ticks, 0);
  return percent(all - (spent[3] ?? 0) - (spent[4] ?? 0), all);
}

/** Caches that the kernel would give up count as free. */
export function memoryUsed(meminfo: string): number {
  const field = (name: string): number => Number(new RegExp(`^${name}: +(\\d+)`, 'm').exec(meminfo)?.[1] ?? 0);
  return percent(field('MemTotal') - field('MemAvailable'), field('MemTotal'));
}

/** As df has it: the blocks that are kept for root count as neither used nor free. */
export function diskUsed({ blocks, bfree, bavail }: Record<'blocks' | 'bfree' | 'bavail', number>): number {
  return percent(blocks - bfree, blocks - bfree + bavail);
}

async function fullestDisk(folders: readonly string[]): Promise<number> {
  let fullest = 0;
  // One at a time, so that a dead mount holds one thread at most. The health part reports one that fails.
  for (const folder of folders) {
    fullest = Math.max(fullest, await statfs(folder).then(diskUsed, () => 0));
  }
  return fullest;
}

/** The last hour of this host's load, a sample a minute, in memory. */
export function usageHistory(folders: () => readonly string[]): { task: Task; read(): Usage[] } {
  let samples: (Omit<Usage, 'minutesAgo'> & { readonly at: number })[] = [];
  let before: string | undefined;
  const lastHour = (): typeof samples => samples.filter(({ at }) => monotonic() - at < HOUR);
  const task = loop({ name: 'usage', interval: MINUTE }, async () => {
    // Neither file ever blocks, and the thread pool would cost more than the read.
    const [earlier, stat] = [before, readFileSync('/proc/stat', 'latin1')];
    before = stat;
    if (earlier === undefined) {
      return FIRST_SAMPLE;
    }
    const memory = memoryUsed(readFileSync('/proc/meminfo', 'latin1'));
    samples = [
      ...lastHour(),
      { at: monotonic(), cpu: cpuUsed(earlier, stat), memory, disk: await fullestDisk(folders()) },
    ];
    return undefined;
  });
  return {
    task,
    read: () => lastHour().map(({ at, ...used }) => ({ minutesAgo: Math.floor((monotonic() - at) / MINUTE), ...used })),
  };
}
