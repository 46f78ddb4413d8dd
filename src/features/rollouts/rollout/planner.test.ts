import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { FREE, type MachineParts, machine, poolInput } from '../../../../test/support/updates/machines.ts';
import type { Order } from '../resources/node-record.ts';
import type { Halt, PoolSpec } from '../resources/pool.ts';
import type { PoolInput } from './gates.ts';
import type { Machine } from './machines.ts';
import { type Action, planPool } from './planner.ts';
import { nextWindow } from './windows.ts';

function order(config: string, id = config): Order {
  return {
    id,
    config,
    reboot: false,
    cause: '',
    requestedBy: '',
    restartedAt: '',
    resumedAt: '',
    healthTimeoutSeconds: 5,
    minHealthySeconds: 0,
  };
}

const steps = (machines: Machine[], more?: Partial<PoolInput>): string[] =>
  planPool(poolInput(machines, more)).actions.map(({ type, node }) => `${type} ${node}`);
const waits = (machines: Machine[], more?: Partial<PoolInput>): string | undefined =>
  planPool(poolInput(machines, more)).progress.at(-1)?.waitingFor;
const UPDATED: MachineParts = { status: { config: 'new' } };
const DOWN: MachineParts = { node: { ready: false }, silentFor: 0 };
/** A file that nothing is told to read. */
const PLAIN = { ...FREE, changes: true };
const DRAINING: MachineParts = {
  spec: { order: order('new') },
  status: { order: order('new'), phase: 'Draining', drainRequest: 'r' },
};

describe('the planner', () => {
  it('tries a config on one node, and only then uses all of maxUnavailable', () => {
    const spec = { maxUnavailable: '50%' };
    const rest = ['b', 'c', 'd'].map((name) => machine(name));
    expect(steps([machine('a'), ...rest], { spec })).toEqual(['order a']);
    expect(steps([machine('a', UPDATED), ...rest], { spec })).toEqual(['order b', 'order c']);
  });

  it('passes over a node that is down, names it, and takes back its order', () => {
    const machines = [machine('a', DOWN), machine('b')];
    expect([steps(machines), waits(machines)]).toEqual([['order b'], expect.stringContaining('it is down')]);
    expect(steps([machine('a', { ...DOWN, ...UPDATED }), machine('b')])).toEqual(['order b']);
    expect(steps([machine('a', { ...DRAINING, ...DOWN }), machine('b')])).toEqual(['withdraw a', 'order b']);
  });

  it('gives a node that is still Ready time to answer, and time to take its order', () => {
    const after = (parts: MachineParts): string[] =>
      steps([machine('a', { spec: { order: order('new') }, ...parts }), machine('b')]);
    expect([after({ silentFor: 5000 }), after({ silentFor: 20_000 })]).toEqual([[], ['withdraw a', 'order b']]);
    expect([after({ unreadFor: 60_000 }), after({ unreadFor: 100_000 })]).toEqual([[], ['order b']]);
  });

  it('still updates a node that is not Ready and answers, since the config may be its cure', () => {
    expect(steps([machine('a', { node: { ready: false } }), machine('b', UPDATED)])).toEqual(['order a']);
  });

  it('waits for a node that went down in its update, then halts, until it is back or the pool is resumed', () => {
    const status = { order: order('new'), phase: 'Applying' } as const;
    const silent = (silentFor?: number): Machine[] => [
      machine('a', { ...DOWN, spec: { order: order('new') }, status, silentFor }),
      machine('b'),
    ];
    expect(planPool(poolInput(silent(60_000)))).toMatchObject({ actions: [], halt: undefined });
    const { actions, halt } = planPool(poolInput(silent(600_000)));
    expect([actions, halt?.reason]).toEqual([[], expect.stringContaining('went down during its update')]);
    expect(planPool(poolInput(silent(), { halt })).halt).toBeUndefined();
    expect(steps(silent(600_000), { halt, spec: { resumedAt: 'now' } })).toContain('order b');
  });

  it('halts for a node that is not Ready since this roll-out updated it, and not after an earlier one', () => {
    const status = { config: 'new', order: order('new'), phase: 'Done' } as const;
    const machines = [machine('a', { ...DOWN, status }), machine('b')];
    expect([steps(machines), waits(machines)]).toEqual([[], 'the halt at a to be lifted']);
    expect(steps(machines, { settled: true })).toEqual(['order b']);
    expect(steps(machines, { spec: { resumedAt: 'now' } })).toEqual(['order b']);
  });

  it('goes on past a node that cannot take the config, or has refused it, until a resume', () => {
    const misfit = machine('a', { obstacle: { state: 'Refused', reason: 'no such user' } });
    expect([steps([misfit, machine('b')]), waits([misfit, machine('b')])]).toEqual([['order b'], 'no such user']);
    const status = { order: order('new'), phase: 'Refused' } as const;
    expect(planPool(poolInput([machine('a', { status, spec: { order: order('new') } })])).halt).toBeUndefined();
    expect(steps([machine('a', { status }), machine('b')])).toEqual(['order b']);
    expect(steps([machine('a', { status }), machine('b')], { spec: { resumedAt: 'now' } })).toEqual(['order a']);
  });

  it('lets a cordoned node hold up only a change that drains', () => {
    const machines = [machine('a', { ...UPDATED, node: { cordon: 'operator' } }), machine('b')];
    expect(waits(machines)).toBe('its turn: maxUnavailable is 1, and a is cordoned');
    expect(steps(machines, { cost: () => PLAIN })).toEqual(['order b']);
  });

  it('gives the long gate to the first of several nodes, for a change that could harm it', () => {
    const first = (machines: Machine[], more?: Partial<PoolInput>): unknown[] =>
      planPool(poolInput(machines, more)).actions.map((action) => action.type === 'order' && action.first);
    const both = [machine('a'), machine('b')];
    expect([first(both), first([machine('c', UPDATED), ...both]), first(both, { cost: () => PLAIN })].flat()).toEqual([
      true,
      false,
      false,
    ]);
  });

  it("updates an operator's cordoned node first, and never uncordons it", () => {
    expect(steps([machine('a'), machine('b', { node: { cordon: 'operator' } })])).toEqual(['order b']);
    expect(steps([machine('b', { ...UPDATED, node: { cordon: 'operator' } })])).toEqual([]);
  });

  it('gives a config that changes nothing to all nodes at once', () => {
    expect(steps([machine('a'), machine('b')], { cost: () => FREE })).toEqual(['order a', 'order b']);
  });

  it.each<Partial<PoolInput>>([
    { spec: { paused: true } },
    { target: 'newer' },
    { spec: { maintenanceWindows: [{ start: '12:00', duration: '1h' }] } },
  ])('takes back an order before the drain has ended, and not after, given %j', (change) => {
    expect(steps([machine('a', DRAINING)], change)).toEqual(['withdraw a']);
    expect(steps([machine('a', { ...DRAINING, spec: { ...DRAINING.spec, drained: 'r' } })], change)).toEqual([]);
  });

  it('drains again when a restarted daemon asks again, even in a paused pool', () => {
    const again = machine('a', { ...DRAINING, spec: { ...DRAINING.spec, drained: 'earlier' } });
    expect(steps([again], { spec: { paused: true } })).toEqual(['drain a']);
  });

  it('stays halted when the node that failed is gone, until a resume or a new config', () => {
    const failed = machine('a', {
      spec: { order: order('new') },
      status: { order: order('new'), phase: 'RolledBack', message: 'why' },
    });
    const { halt } = planPool(poolInput([failed, machine('b')]));
    expect(halt).toMatchObject({ node: 'a', reason: 'why' });
    expect(steps([machine('b')], { halt })).toEqual([]);
    expect(steps([machine('b')], { halt, spec: { resumedAt: 'now' } })).toEqual(['order b']);
    expect(steps([machine('b')], { halt, target: 'newer' })).toEqual(['order b']);
  });

  it('keeps a node that did not recover cordoned until a resume', () => {
    const broken = machine('a', {
      node: { cordon: 'ours' },
      status: { config: 'new', order: order('bad'), phase: 'Failed' },
    });
    expect([steps([broken]), steps([broken], { spec: { resumedAt: 'now' } })]).toEqual([[], ['uncordon a']]);
  });

  it('reboots for a restart, and for reboot-required only in a window or if the pool opts in', () => {
    const asking = machine('a', { status: { config: 'new', rebootRequired: true } });
    expect(steps([machine('a', UPDATED)], { spec: { restartedAt: 'now' } })).toEqual(['order a']);
    const maintenanceWindows = [{ start: '00:00', duration: '1h' }];
    const specs = [
      {},
      { ignoreRebootRequired: false },
      { maintenanceWindows },
      { maintenanceWindows, ignoreRebootRequired: true },
    ];
    expect(specs.map((spec) => steps([asking], { spec }).length)).toEqual([0, 1, 1, 0]);
  });

  it('makes one or two servers wait until the downtime is accepted, and rolls the leader last', () => {
    const [servers, serverTroubles] = [[machine('a'), machine('b')], new Map<string, string>()];
    expect(waits(servers, { serverTroubles })).toContain('--accept-downtime');
    expect(steps(servers, { serverTroubles, leader: 'a', spec: { acceptDowntime: true } })).toEqual(['order b']);
  });

  it('neither starts nor drains a server while another is needed for the quorum', () => {
    const more = { serverTroubles: new Map([['c', 'not answering']]), spec: { maxUnavailable: 3 } };
    const others = [machine('b', UPDATED), machine('c', UPDATED)];
    expect(waits([machine('a'), ...others], more)).toBe("etcd's quorum, which needs c");
    expect(steps([machine('a', DRAINING), ...others], more)).toEqual(['hold a']);
    const oneOff = [machine('a'), machine('b', UPDATED), machine('c', DOWN)];
    expect(steps(oneOff, more)).toEqual([]);
    expect(steps(oneOff, { ...more, cost: () => ({ ...PLAIN, live: true }) })).toEqual([]);
    expect(steps([machine('a'), machine('c', DOWN)], { ...more, cost: () => PLAIN })).toEqual(['order a']);
  });
});

/** Nodes that take their steps in any order, under a planner that is told of nothing but their state. */
class Simulation {
  readonly parts: Map<string, MachineParts>;
  readonly tried = new Set<string>();
  target = 'new';
  halt: Halt | undefined;
  #orders = 0;

  constructor(size: number) {
    this.parts = new Map(Array.from({ length: size }, (_, index) => [`n${index}`, {}]));
  }

  get machines(): Machine[] {
    return [...this.parts].map(([name, parts]) => machine(name, parts));
  }

  /** Carries out only some of the plan, as a leader does that dies half-way. */
  lead(spec: PoolSpec, servers: boolean, most: number): void {
    const serverTroubles = servers ? new Map() : undefined;
    const plan = planPool(poolInput(this.machines, { spec, serverTroubles, target: this.target, halt: this.halt }));
    this.halt = plan.halt;
    for (const action of plan.actions.slice(0, most)) {
      this.parts.set(action.node, this.#after(action, this.parts.get(action.node) ?? {}));
    }
  }

  #after({ type }: Action, parts: MachineParts): MachineParts {
    if (type === 'drain') {
      return { ...parts, node: { cordon: 'ours' }, spec: { ...parts.spec, drained: parts.status?.drainRequest } };
    }
    if (type === 'order') {
      return { ...parts, spec: { order: order(this.target, String(this.#orders++)) } };
    }
    return type === 'uncordon' ? { ...parts, node: {} } : { ...parts, spec: {} };
  }

  stepNode(name: string): void {
    const parts = this.parts.get(name) ?? {};
    const { spec = {}, status = {} } = parts;
    let next = status;
    if (status.phase === 'Draining') {
      const withdrawn = spec.order?.id !== status.order?.id;
      next = {
        ...status,
        phase: withdrawn ? 'Withdrawn' : spec.drained === status.drainRequest ? 'Rebooting' : 'Draining',
      };
    } else if (status.phase === 'Rebooting' && status.order?.config === 'bad') {
      this.tried.add(name);
      next = { ...status, phase: 'RolledBack' };
    } else if (status.phase === 'Rebooting') {
      next = { ...status, phase: 'Done', config: status.order?.config };
    } else if (spec.order && spec.order.id !== status.order?.id) {
      next = { ...status, order: spec.order, phase: 'Draining', drainRequest: spec.order.id };
    }
    this.parts.set(name, { ...parts, status: next });
  }
}

it('never exceeds its limits, gives a bad config to one node, and ends with all on the last good one', () => {
  const event = fc.record({
    node: fc.nat(6),
    most: fc.nat(3),
    target: fc.constantFrom('new', 'newer', ...Array<undefined>(10)),
  });
  const given = [
    fc.integer({ min: 3, max: 7 }),
    fc.integer({ min: 1, max: 4 }),
    fc.boolean(),
    fc.array(event, { maxLength: 120, size: 'max' }),
  ] as const;
  const property = fc.property(...given, (size, maxUnavailable, servers, events) => {
    const simulation = new Simulation(size);
    const round = (node: number, most: number): void => {
      simulation.lead({ maxUnavailable }, servers, most);
      simulation.stepNode(`n${node % size}`);
      const { machines } = simulation;
      const rebooting = machines.filter(({ record }) => record.status?.phase === 'Rebooting');
      expect(machines.filter((each) => each.node?.cordon === 'ours').length).toBeLessThanOrEqual(maxUnavailable);
      expect(rebooting.every((each) => each.node?.cordon === 'ours')).toBe(true);
      expect(rebooting.length).toBeLessThanOrEqual(servers ? Math.floor((size - 1) / 2) : size);
    };
    for (const { node, most, target } of events) {
      simulation.target = target ?? simulation.target;
      round(node, most);
    }
    for (const target of ['bad', 'last']) {
      simulation.target = target;
      for (let turn = 0; turn < size * size * 5; turn++) {
        round(turn, size);
      }
    }
    expect(simulation.tried.size).toBe(1);
    expect(simulation.machines.map(({ record, node }) => `${record.status?.config} ${node?.cordon}`)).toEqual(
      Array(size).fill('last none'),
    );
  });
  fc.assert(property, { seed: 6, numRuns: 40 });
});

it.each([
  ['2027-01-02T22:30:00Z', undefined],
  ['2027-01-03T00:59:00Z', undefined],
  ['2027-01-03T01:00:00Z', 'Sat 23:00 Europe/Berlin'],
  ['2027-01-02T21:59:00Z', 'Sat 23:00 Europe/Berlin'],
  ['2027-07-03T21:00:00Z', undefined],
])('reads a window that crosses the end of the week in local time: at %s the wait is for %s', (time, expected) => {
  expect(
    nextWindow([{ days: ['Sat'], start: '23:00', duration: '3h', timeZone: 'Europe/Berlin' }], Date.parse(time)),
  ).toBe(expected);
});
