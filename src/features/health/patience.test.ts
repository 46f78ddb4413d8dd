import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../base/time.ts';
import { Wait } from './patience.ts';
import type { Vitals } from './vitals.ts';

const CALM = { cpu: 0, memory: 0, io: 0 };

/** The whole minutes until a wait with three minutes' patience is given up. */
function minutesWaited(vitalsAt: (at: number) => Partial<Vitals>): number {
  const wait = new Wait(0);
  for (let at = 0; ; at += 2 * SECOND) {
    const idle = { at, halted: undefined, cpuTime: 0, queueTime: 0, threadStates: 'S', pressure: CALM };
    wait.look(new Map([[7, { ...idle, ...vitalsAt(at) }]]), at);
    if (wait.isOver(3 * MINUTE, at)) {
      return Math.floor(at / MINUTE);
    }
  }
}

test.each<[string, number, (at: number) => Partial<Vitals>]>([
  ['idles', 3, (at) => ({ cpuTime: at / 10 })],
  ['works for ten minutes, then idles', 13, (at) => ({ cpuTime: Math.min(at, 10 * MINUTE) })],
  ['stands in line for a core for five minutes', 8, (at) => ({ queueTime: Math.min(at, 5 * MINUTE) })],
  ['waits for its disk for five minutes', 8, (at) => ({ pressure: { ...CALM, io: at <= 5 * MINUTE ? 80 : 0 } })],
  ['is frozen on a busy host', 3, () => ({ halted: 'frozen by its cgroup', pressure: { ...CALM, io: 80 } })],
  ['spins for good', 30, (at) => ({ cpuTime: at })],
])('a node that %s is waited for %i minutes', (_, minutes, vitalsAt) => {
  expect(minutesWaited(vitalsAt)).toBe(minutes);
});
