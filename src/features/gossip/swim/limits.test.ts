// The manual's figures, written out. Leads, rumours and packets are tried in swim.test.ts.
import { expect, test } from 'vitest';
import { Simulation } from '../../../../test/support/gossip-simulator/simulation.ts';
import { HOUR, MINUTE } from '../../../base/time.ts';
import type { Alive } from '../wire/messages.ts';
import { Graveyard } from './graveyard.ts';
import { Leads } from './leads.ts';
import { Pings } from './pings.ts';

const endpoint = { host: '10.200.0.1', port: 1 };
const ghost = (number: number): Alive => ({
  kind: 'alive',
  name: `ghost-${number}`,
  incarnation: 1,
  endpoint,
  meta: Buffer.alloc(0),
  versions: Buffer.alloc(6),
});

test('of 30,000 members that answer, 10,000 are listed', () => {
  const { view } = new Simulation(1).start({}).swim;
  const answering = { ask: (...[, , , done]: Parameters<Pings['ask']>) => [done(true, 0)] };
  const atOnce = { add: (check: () => void) => check() };
  const leads = new Leads(view, answering as never, { drop() {} } as never, atOnce as never);
  for (let number = 0; number < 30_000; number++) {
    leads.offer(ghost(number), false);
  }
  expect([view.members.size, view.counters.overLimit, leads.size]).toEqual([10_000, 20_000, 0]);
});

test('of 20,000 pings, 2,048 are under way, and their places come free', () => {
  const simulation = new Simulation(1);
  const pings = new Pings(simulation.start({}).swim.view);
  const sent = (): number => Array.from({ length: 20_000 }).filter(() => pings.expect('a', 500, () => {})).length;
  expect(sent()).toBe(2048);
  simulation.run(1000);
  expect(sent()).toBe(2048);
});

test('2,048 tombstones are kept for 10 minutes, and 32 lost members for 24 hours', () => {
  const graveyard = new Graveyard(() => false);
  const bury = (from: number, to: number): void => {
    for (let number = from; number < to; number++) {
      graveyard.add({ member: ghost(number), state: 'dead', incarnation: 1, buriedAt: 0 }, 0);
    }
  };
  const keptAt = (now: number): number[] => {
    graveyard.expire(now);
    return [graveyard.size, graveyard.lostCount];
  };
  bury(0, 2048);
  expect(keptAt(10 * MINUTE)).toEqual([2048, 32]);
  bury(2048, 50_000);
  expect(graveyard.size).toBeLessThanOrEqual(2048);
  expect([11 * MINUTE, 24 * HOUR, 25 * HOUR].map(keptAt)).toEqual([
    [0, 32],
    [0, 32],
    [0, 0],
  ]);
});
