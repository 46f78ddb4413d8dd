import { setImmediate as settled } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { machine, poolInput } from '../../../../test/support/updates/machines.ts';
import { ApiError } from '../../../base/clients/kubernetes.ts';
import type { Lease } from '../../../base/clients/kubernetes-types.ts';
import { SECOND } from '../../../base/time.ts';
import { CLAIM_LIFE, lockOf, nodesAtWork, type PoolProgress, writeLock } from '../../../runtime/disruption.ts';
import { type LockApi, LockBusy, Turn, withDisruptionLock } from '../../../runtime/disruption-turn.ts';
import { RolloutLock } from './lock.ts';
import { planPool } from './planner.ts';

const REBOOTING: PoolProgress = { nodes: [{ name: 'worker1', state: 'Rebooting' }] };

/** One Lease, one pool and a clock. `travel` is awaited before each call arrives, and before its answer does. */
class World {
  now = 0;
  lease: Lease | undefined;
  pool: PoolProgress = {};
  travel = async (): Promise<void> => {};
  #version = 0;

  readonly api = {
    find: () => this.#call(() => this.lease),
    list: () => this.#call(() => [{ status: this.pool }]),
    create: (_: string, lease: Lease) => this.#write(lease),
    replace: (_: string, lease: Lease) => this.#write(lease),
  } as LockApi;

  leader(server = 'server1'): RolloutLock {
    return new RolloutLock(server, writeLock.bind(undefined, this.api), () => this.now);
  }

  turn(purpose: string, node: string): Turn {
    return new Turn(this.api, { purpose, server: 'server2', nodes: [node] }, () => this.now);
  }

  async rollOn(): Promise<RolloutLock> {
    const leader = this.leader();
    leader.see(this.lease);
    await leader.hold('roll-out', ['worker1'], true);
    this.pool = REBOOTING;
    return leader;
  }

  async #call<T>(act: () => T): Promise<T> {
    await this.travel();
    const answer = act();
    await this.travel();
    return answer;
  }

  #write(lease: Lease): Promise<Lease> {
    return this.#call(() => {
      if (lease.metadata.resourceVersion !== this.lease?.metadata.resourceVersion) {
        throw new ApiError(409, {});
      }
      this.lease = { ...lease, metadata: { ...lease.metadata, resourceVersion: String(++this.#version) } };
      return this.lease;
    });
  }
}

test('there are never two holders, however calls are delayed or lost and holders die', async () => {
  const event = fc.record({
    call: fc.nat(3),
    fails: fc.nat(24).map((roll) => roll === 7),
    seconds: fc.constantFrom(0, 0, 0, 0, 0, 0, 1, 6, 31),
    ends: fc.boolean(),
  });
  const everHeld = new Set<string>();
  const property = fc.asyncProperty(fc.array(event, { minLength: 150, maxLength: 150 }), async (events) => {
    const world = new World();
    const calls: ((fails: boolean) => void)[] = [];
    const heldUntil = new Map<string, number>();
    let ends = false;
    world.travel = () =>
      new Promise((resolve, reject) => calls.push((fails) => (fails ? reject(new Error('lost')) : resolve())));

    const contend = async (purpose: string): Promise<void> => {
      const turn = world.turn(purpose, 'other');
      let startedAt = world.now;
      while ((await turn.take()) !== 'taken') {
        startedAt = world.now;
      }
      do {
        heldUntil.set(purpose, startedAt + CLAIM_LIFE);
        await world.travel();
        startedAt = world.now;
      } while (!ends && (await turn.renew()));
      heldUntil.delete(purpose);
      await turn.leave();
    };
    const lead = async (): Promise<void> => {
      const leader = world.leader();
      for (;;) {
        const [startedAt, seen] = [world.now, world.lease];
        await world.travel();
        leader.see(seen);
        world.pool = ends ? {} : world.pool;
        if (!world.pool.nodes && !leader.whyNoOrder && !ends) {
          await leader.hold('roll-out', ['worker1'], true);
          await world.travel();
          // A write that takes longer has timed out.
          world.pool = world.now - startedAt < 15 * SECOND ? REBOOTING : {};
        }
        await leader.settle(nodesAtWork(world.pool));
      }
    };
    for (const life of [() => contend('removal'), () => contend('defragmentation'), lead]) {
      const live = (): Promise<void> => life().then(live, live);
      void live();
    }

    for (const next of events) {
      world.now += next.seconds * SECOND;
      ends = next.ends;
      calls.splice(next.call % calls.length, 1)[0]?.(next.fails);
      await settled();
      const holders = [...heldUntil].filter(([, until]) => until > world.now).map(([purpose]) => purpose);
      holders.push(...nodesAtWork(world.pool));
      expect(holders.slice(1)).toEqual([]);
      everHeld.add(holders[0] ?? 'nobody');
    }
  });
  await fc.assert(property, { seed: 16, numRuns: 150 });
  expect([...everHeld].sort()).toEqual(['defragmentation', 'nobody', 'removal', 'worker1']);
});

test('a roll-out keeps the lock through a long reboot of its leader, and the next leader frees it', async () => {
  const world = new World();
  await world.rollOn();
  const turn = world.turn('defragmentation', 'server2');
  await turn.take();
  world.now += 100 * CLAIM_LIFE;
  expect(await turn.take()).toEqual({ behind: 'the roll-out on worker1' });
  const next = world.leader('server3');
  next.see(world.lease);
  await next.settle(['worker1']);
  expect(lockOf(world.lease).holder).toMatchObject({ server: 'server3', nodes: ['worker1'] });
  await next.settle([]);
  expect(lockOf(world.lease).holder).toBeUndefined();
});

test('a removal that waits goes between two nodes of a roll-out', async () => {
  const world = new World();
  const leader = await world.rollOn();
  const turn = world.turn('removal', 'worker9');
  await turn.take();
  leader.see(world.lease);
  expect(leader.whyNoDrain).toBeUndefined();
  const plan = planPool(poolInput([machine('worker2')], { heldBy: () => leader.whyNoOrder }));
  expect(plan.progress[0]?.waitingFor).toBe('the disruption lock, which goes first to the removal of worker9');
  world.pool = { nodes: plan.progress };
  await leader.settle(nodesAtWork(world.pool));
  expect(await turn.take()).toBe('taken');
  leader.see(world.lease);
  expect(leader.whyNoDrain).toBe('the disruption lock, which is held for the removal of worker9');
  await turn.leave();
  leader.see(world.lease);
  expect(leader.whyNoOrder).toBeUndefined();
});

test('the leader clears the claims of a holder and a waiter that have died', async () => {
  const world = new World();
  await world.turn('removal', 'worker9').take();
  await world.turn('removal', 'worker8').take();
  const leader = world.leader();
  leader.see(world.lease);
  await leader.settle([]);
  expect(Object.keys(lockOf(world.lease))).toEqual(['holder', 'waiting']);
  world.now += CLAIM_LIFE;
  leader.see(world.lease);
  await leader.settle([]);
  expect(lockOf(world.lease)).toEqual({});
});

test('an order just after the leader has cleared a dead waiter is still under the lock', async () => {
  const world = new World();
  const leader = await world.rollOn();
  const turn = world.turn('removal', 'worker9');
  await turn.take();
  leader.see(world.lease);
  world.now += CLAIM_LIFE;
  leader.see(world.lease);
  await leader.settle(['worker1']);
  world.pool = {};
  await leader.hold('roll-out', ['worker2'], true);
  expect(await turn.take()).not.toBe('taken');
});

test('the node that a roll-out is stuck on is removed at once', async () => {
  const world = new World();
  await world.rollOn();
  const removal = { purpose: 'removal', server: 'server2', nodes: ['worker1'], wait: 0 };
  expect(await withDisruptionLock(world.api, removal, async () => 'removed')).toBe('removed');
  expect(lockOf(world.lease).holder?.purpose).toBe('roll-out');
});

test('a roll-out that release 0.1 leads is waited for, until it halts', async () => {
  const world = new World();
  world.pool = REBOOTING;
  const removal = { purpose: 'removal', server: 'server2', nodes: ['worker9'], wait: 0 };
  const remove = (): Promise<unknown> => withDisruptionLock(world.api, removal, async () => lockOf(world.lease).holder);
  await expect(remove()).rejects.toThrow(LockBusy);
  expect(lockOf(world.lease)).toEqual({});
  world.pool = { ...REBOOTING, halt: { node: 'worker1' } };
  expect(await remove()).toMatchObject({ purpose: 'removal', nodes: ['worker9'] });
  expect(lockOf(world.lease)).toEqual({});
});

test('work that fails gives the lock back', async () => {
  const world = new World();
  const options = { purpose: 'defragmentation', server: 'server2', nodes: ['server1'], wait: 0 };
  await expect(withDisruptionLock(world.api, options, () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(lockOf(world.lease)).toEqual({});
});

test('a paused pool has no node at work', () => {
  const { progress } = planPool(poolInput([machine('worker1')], { spec: { paused: true } }));
  expect(progress).toHaveLength(1);
  expect(nodesAtWork({ nodes: progress })).toEqual([]);
});
