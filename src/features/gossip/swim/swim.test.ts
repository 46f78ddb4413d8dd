import { describe, expect, test } from 'vitest';
import { runChurn } from '../../../../test/support/gossip-simulator/churn.ts';
import type { Host } from '../../../../test/support/gossip-simulator/host.ts';
import { Simulation } from '../../../../test/support/gossip-simulator/simulation.ts';
import { MINUTE, SECOND } from '../../../base/time.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import { LARGEST_U32 } from '../wire/fields.ts';
import type { Alive, Message } from '../wire/messages.ts';
import { encodePacket } from '../wire/packet.ts';
import type { MemberEvent } from './environment.ts';
import { limits, timing } from './settings.ts';

// SEED=n repeats a failure, and SEEDS=n tries more.
const firstSeed = Number(process.env.SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.SEEDS ?? 2) }, (_, index) => firstSeed + index);
const NO_MISTAKES = { revivals: 0, falseDeaths: 0 };

describe.each(seeds)('seed %i', (seed) => {
  function cluster(size: number): { simulation: Simulation; one: Host; other: Host; events: MemberEvent[] } {
    const simulation = new Simulation(seed);
    const events: MemberEvent[] = [];
    const [one, other] = simulation.startFormed(size, { onEvent: (event) => events.push(event) }) as [Host, Host];
    simulation.run(2 * SECOND);
    return { simulation, one, other, events };
  }

  function settle(simulation: Simulation, limit: number, hosts?: Host[]): number {
    return simulation.runUntil('agreement', limit, () => simulation.agree(hosts));
  }

  test('members that start together on a bad network, with skewed clocks, agree and bury nobody', () => {
    const simulation = new Simulation(seed);
    Object.assign(simulation.network.conditions, { loss: 0.1, duplication: 0.1, delay: 150 });
    const first = simulation.start();
    for (let count = 1; count < 25; count++) {
      const { random } = simulation.network;
      simulation.join(first, { rate: 0.9 + random() / 5, epoch: random() * 2e12 });
    }
    settle(simulation, MINUTE);
    simulation.run(3 * MINUTE);
    expect(simulation.mistakes).toEqual(NO_MISTAKES);
  });

  test('a kill is seen by all, and a leave is told from it', () => {
    const { simulation, one, other, events } = cluster(10);
    one.kill();
    settle(simulation, 12 * SECOND);
    other.swim.leave();
    other.kill();
    settle(simulation, SECOND);
    const verdicts = events
      .filter(({ kind }) => kind !== 'suspect')
      .map(({ kind, member }) => `${member.name} ${kind}`);
    expect(verdicts).toEqual([...Array(9).fill(`${one.name} dead`), ...Array(8).fill(`${other.name} left`)]);
  });

  test('replaying every packet revives nobody, before or after the tombstones expire', () => {
    const { simulation, one } = cluster(8);
    const recorded: [Host, Endpoint, readonly Message[]][] = [];
    simulation.network.tap = (...packet) => recorded.push(packet);
    const doomed = simulation.join(one);
    settle(simulation, 5 * SECOND);
    simulation.run(10 * SECOND);
    simulation.network.tap = undefined;
    doomed.kill();
    settle(simulation, 30 * SECOND);
    for (const wait of [0, timing.tombstone]) {
      simulation.run(wait);
      const unanswered = one.swim.view.counters.leadsUnanswered;
      for (const packet of recorded) {
        simulation.network.send(...packet);
      }
      simulation.run(5 * SECOND);
      expect(one.swim.view.counters.leadsUnanswered).toBeGreaterThan(unanswered);
      expect(simulation.agree()).toBe(true);
    }
    expect(simulation.mistakes).toEqual(NO_MISTAKES);
  });

  test('a member that wakes from a long pause is taken back, and does not vouch for those that died meanwhile', () => {
    const { simulation, one: sleeper, other: doomed } = cluster(10);
    sleeper.pause();
    doomed.kill();
    simulation.run(timing.tombstone + MINUTE);
    sleeper.resume();
    const shared = sleeper.swim.onRequest({ kind: 'pushPull', join: false, listings: [] });
    expect(JSON.stringify(shared)).not.toContain(doomed.name);
    settle(simulation, 40 * SECOND);
    expect(simulation.mistakes).toEqual(NO_MISTAKES);
  });

  test('a member that stalls again and again accuses nobody', () => {
    const { simulation, one, events } = cluster(10);
    for (let count = 0; count < 40; count++) {
      one.pause();
      simulation.run(1500);
      one.resume();
      simulation.run(3);
    }
    expect(events.filter(({ member }) => member.name !== one.name)).toEqual([]);
  });

  test('a restarted member is not stuck as dead, even with its clock set back', () => {
    const { simulation, one, other } = cluster(10);
    one.kill();
    settle(simulation, 30 * SECOND);
    simulation.join(other, { name: one.name, endpoint: one.endpoint, epoch: 0 });
    expect(settle(simulation, MINUTE)).toBeLessThan(3 * SECOND);
  });

  test('a member returns at a new address before its death is noticed', () => {
    const { simulation, one, other } = cluster(10);
    one.kill();
    simulation.join(other, { name: one.name, epoch: 0 });
    expect(settle(simulation, MINUTE)).toBeLessThan(8 * SECOND);
  });

  test('two live hosts with one name are reported, and the first stays listed', () => {
    const { simulation, one, other, events } = cluster(5);
    const twinEvents: MemberEvent[] = [];
    const twin = simulation.join(other, { name: one.name, onEvent: (event) => twinEvents.push(event) });
    simulation.run(MINUTE);
    expect(events).toContainEqual(expect.objectContaining({ kind: 'conflict', rival: twin.endpoint }));
    expect(twinEvents).toContainEqual(expect.objectContaining({ kind: 'conflict', rival: one.endpoint }));
    expect(other.swim.view.members.get(one.name)?.endpoint).toEqual(one.endpoint);
  });

  test.each([8 * SECOND, MINUTE, 20 * MINUTE])('a partition of %i ms heals by itself', (duration) => {
    const { simulation } = cluster(12);
    const minority = simulation.running.slice(0, 4);
    for (const host of minority) {
      host.side = 1;
    }
    simulation.run(duration);
    expect(duration < MINUTE || simulation.agree(minority)).toBe(true);
    for (const host of minority) {
      host.side = 0;
    }
    settle(simulation, MINUTE);
  });

  test('a reused address does not merge two clusters that have neither key nor label', () => {
    const simulation = new Simulation(seed);
    const [gone, ...blue] = simulation.startFormed(6, { fenced: false }) as [Host, ...Host[]];
    const red = simulation.startFormed(4, { fenced: false });
    gone.kill();
    red.push(simulation.join(simulation.pick(red), { endpoint: gone.endpoint, fenced: false }));
    for (const host of blue) {
      host.swim.view.riseAbove(0);
      host.request(gone.endpoint, { kind: 'pushPull', join: false, listings: host.swim.list() }, SECOND, () => {});
    }
    simulation.run(3 * MINUTE);
    expect([simulation.agree(blue), simulation.agree(red)]).toEqual([true, true]);
  });

  test('a flood of leads is checked at a bounded rate, servers first, in bounded tables and packets', () => {
    const simulation = new Simulation(seed);
    const host = simulation.start({ important: ({ name }) => name === 'server' });
    const ghost = (number: number): Alive => ({
      ...host.swim.view.self,
      name: `ghost-${number}`,
      endpoint: { host: '10.200.0.1', port: 1 },
    });
    let pings = 0;
    simulation.network.tap = (from, to) => {
      pings += from === host && to.port === 1 ? 1 : 0;
    };
    host.swim.onPacket(
      Array.from({ length: 2 * limits.leads }, (_, number) => ghost(number)),
      host.endpoint,
    );
    const server = simulation.join(host, { name: 'server' });
    simulation.run(SECOND - 1);
    expect(host.swim.list().map(({ member }) => member.name)).toEqual([host.name, server.name]);
    expect(pings).toBeLessThanOrEqual(limits.checksPerSecond);
    expect(host.swim.sizes().leads).toBeLessThanOrEqual(limits.leads);

    const { rumours, graveyard, options } = host.swim.view;
    for (let number = 0; number < 3 * limits.rumours; number++) {
      rumours.add(ghost(number));
      graveyard.add({ member: ghost(number), state: 'dead', incarnation: 1, buriedAt: 0 }, simulation.network.random());
    }
    expect(host.swim.sizes()).toMatchObject({ rumours: limits.rumours, lost: limits.lost });
    expect(graveyard.size).toBeLessThanOrEqual(limits.tombstones);
    const packet: Message[] = [];
    rumours.fill(packet, options.packetRoom, 4);
    const { length } = encodePacket(packet, { label: '', keys: [Buffer.alloc(16)] });
    expect(length > 1300 && length <= 1400).toBe(true);
  });

  test('a notice with the largest incarnation cannot bury a live member for good', () => {
    const { simulation, one, other } = cluster(6);
    for (let count = 0; count < 2; count++) {
      other.swim.announce({ kind: 'dead', name: one.name, incarnation: LARGEST_U32, accuser: other.name });
      simulation.run(5 * SECOND);
      settle(simulation, MINUTE);
    }
    expect(one.swim.view.self.incarnation).toBe(LARGEST_U32);
  });

  test('churn revives nobody, and state and traffic return to their level', () => {
    const { before, peak, after, revivals } = runChurn({ seed, members: 30, replaced: 200, burst: 10 });
    expect(revivals).toBe(0);
    expect(peak.entries).toBeGreaterThan(before.entries * 2);
    expect(after.entries).toBe(before.entries);
    expect(after.bytesPerSecond).toBeLessThan(before.bytesPerSecond * 1.2);
  });
});
