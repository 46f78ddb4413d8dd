import { expect, test } from 'vitest';
import { FREE, type MachineParts, machine, poolInput } from '../../../../test/support/updates/machines.ts';
import { orderFor } from '../../../../test/support/updates/simulated-node.ts';
import { MINUTE } from '../../../base/time.ts';
import type { Disruption } from '../config/disruption.ts';
import { NOTHING } from '../config/render.ts';
import type { PoolSpec } from '../resources/pool.ts';
import { planPool } from './planner.ts';
import { heldByOtherPools } from './pool-order.ts';
import { Turns } from './turns.ts';

const PLAIN = { ...FREE, changes: true };
const REBOOT = { ...PLAIN, drain: true, reboot: true };
const RESTART = { ...PLAIN, restart: ['app.service'] };
const order = { ...orderFor(NOTHING), config: 'new', reboot: false, healthTimeoutSeconds: 120 };
const CORDONED = { cordon: 'ours' } as const;
const ASKING: MachineParts = { spec: { order }, status: { order, phase: 'Draining', drainRequest: 'r' } };
const DRAINING: MachineParts = { ...ASKING, node: CORDONED };
const REBOOTING: MachineParts = {
  spec: { order, drained: 'r' },
  status: { order, phase: 'Rebooting' },
  node: { ...CORDONED, ready: false },
};
const DONE: MachineParts = { status: { order, phase: 'Done', config: 'new' } };

/** Pools of one node each, planned as the controller does. */
class Cluster {
  now = 0;
  waits: (string | undefined)[] = [];
  readonly #cost: (from: string | undefined) => Disruption;
  readonly #turns: Turns;

  constructor(change: Disruption = REBOOT) {
    this.#cost = (from) => (from === 'new' ? FREE : change);
    this.#turns = new Turns(this.#cost, () => this.now);
  }

  pass(server: MachineParts, worker: MachineParts, serverSpec: PoolSpec = {}): string[] {
    const turns = this.#turns;
    const pools = [
      { pool: 'master', members: [machine('s', server)], spec: serverSpec },
      { pool: 'worker', members: [machine('w', worker)], spec: {} },
    ];
    turns.see(pools);
    const plans = pools.map(({ pool, members, spec }) => {
      const whyNotItsTurn = (cost: Disruption): string | undefined => turns.whyNoOrder(pool, cost);
      const others = { serverCount: 3, servers: undefined, machines: [], lacksRelease: () => false, whyNotItsTurn };
      const plan = planPool(
        poolInput(members, {
          spec,
          cost: this.#cost,
          heldBy: (cost) => heldByOtherPools(pool, cost, others),
          whyNoDrain: () => turns.whyNoDrain(pool),
          givesWay: turns.givesWay(pool),
        }),
      );
      turns.note({ pool, members }, plan.actions, 'new');
      return plan;
    });
    this.waits = plans.map(({ progress }) => progress[0]?.waitingFor);
    return plans.flatMap(({ actions }) => actions.map(({ type, node }) => `${type} ${node}`));
  }
}

test.each([
  ['a reboot', REBOOT, ['order s']],
  ['a restart', RESTART, ['order s']],
  ['a file that disturbs nothing', PLAIN, ['order s', 'order w']],
])('two pools that are both due %s', (_, change, steps) => {
  expect(new Cluster(change).pass({}, {})).toEqual(steps);
});

test.each<[string, MachineParts]>([
  ['has its order', { spec: { order } }],
  ['is being drained', DRAINING],
  ['reboots', { ...REBOOTING, silentFor: MINUTE }],
  ['has gone down in its drain', { ...DRAINING, node: REBOOTING.node ?? {}, silentFor: MINUTE }],
  ['is still cordoned', { ...DONE, node: CORDONED }],
])('a pool waits, and says for whom, while a node of another %s', (_, other) => {
  const cluster = new Cluster();
  expect(cluster.pass({}, other)).not.toContain('order s');
  expect(cluster.waits[0]).toBe("its pool's turn: w of pool worker is updating");
  expect(cluster.pass(other, {})).not.toContain('order w');
});

test.each<[string, MachineParts, PoolSpec?]>([
  ['is done', DONE],
  ['is paused', {}, { paused: true }],
  ['has a node in maintenance', { status: { inMaintenance: true } }],
  [
    'has a node that failed and stays cordoned',
    { status: { order, phase: 'Failed' }, node: CORDONED },
    { paused: true },
  ],
  ['has a node that never came back from its reboot', { ...REBOOTING, silentFor: 10 * MINUTE }],
  ['has a node that died in its drain', { ...DRAINING, node: REBOOTING.node ?? {}, silentFor: 10 * MINUTE }],
  ['has a node that died before its order', { spec: { order }, node: { ready: false }, silentFor: 0 }],
  ['has a node that does not take its order', { spec: { order }, unreadFor: 2 * MINUTE }],
  [
    'has a failed node that does not take its next order',
    {
      spec: { order: { ...order, id: 'next' } },
      status: { order, phase: 'Failed' },
      node: CORDONED,
      unreadFor: 2 * MINUTE,
    },
  ],
  [
    'has a node that cannot hear that its drain is off',
    { status: { order, phase: 'Draining' }, node: { ...CORDONED, ready: false } },
  ],
])('a pool goes on while another %s', (_, server, spec) => {
  expect(new Cluster().pass(server, {}, spec)).toContain('order w');
});

test('of two pools that both have orders, one drains', () => {
  expect(new Cluster().pass(ASKING, ASKING)).toEqual(['drain s', 'hold w']);
  expect(new Cluster().pass(ASKING, DRAINING)).toEqual(['hold s', 'drain w']);
});

test('a drain that does not end gives way until the other pool is done, and then has twice as long', () => {
  const cluster = new Cluster();
  const after = (minutes: number, server: MachineParts, worker: MachineParts): string[] => {
    cluster.now += minutes * MINUTE;
    cluster.pass(server, worker);
    return cluster.pass(server, worker);
  };
  expect(after(0, DRAINING, DONE)).toEqual(['drain s']);
  expect(after(60, DRAINING, {})).toEqual(['drain s']);
  expect(after(9, DRAINING, {})).toEqual(['drain s']);
  expect(after(1, DRAINING, {})).toEqual(['withdraw s']);
  expect(after(0.1, { node: CORDONED }, {})).toEqual(['uncordon s']);
  expect(after(0.1, {}, {})).toEqual(['order w']);
  expect(after(5, {}, REBOOTING)).toEqual([]);
  // Between two nodes of the other pool.
  expect(after(0.1, {}, {})).toEqual(['order w']);
  expect(after(0.1, {}, DONE)).toEqual([]);
  expect(after(1, {}, DONE)).toEqual(['order s']);
  expect(after(0, DRAINING, {})).toEqual(['drain s']);
  expect(after(19, DRAINING, {})).toEqual(['drain s']);
  expect(after(1, DRAINING, {})).toEqual(['withdraw s']);
});
