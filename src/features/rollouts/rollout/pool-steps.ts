import { isDeepStrictEqual } from 'node:util';
import { hasStatus, type Kubernetes } from '../../../base/clients/kubernetes.ts';
import { messageOf } from '../../../base/errors.ts';
import { log } from '../../../base/log.ts';
import { SECOND } from '../../../base/time.ts';
import { CONSENTS, collections, SERVER_POOL } from '../../../model/resources.ts';
import { nodesAtWork } from '../../../runtime/disruption.ts';
import { recordEvent } from '../../../runtime/events.ts';
import type { Member, MemberBook } from '../../../runtime/members.ts';
import type { Disruption } from '../config/disruption.ts';
import type { Actions } from './actions.ts';
import type { CheckedPool } from './enrolment.ts';
import type { PoolInput } from './gates.ts';
import type { RolloutLock } from './lock.ts';
import type { Machine } from './machines.ts';
import type { Mirrors } from './mirrors.ts';
import { type PoolPlan, planPool } from './planner.ts';
import { poolStatus, type Rendering } from './pool-status.ts';
import type { Renderings } from './renderings.ts';
import type { Turns } from './turns.ts';

export interface StepParts {
  readonly api: Kubernetes;
  /** This server's name. */
  readonly name: string;
  readonly members: MemberBook;
  /** What is wrong with a server's API or etcd member at this moment, if anything. */
  readonly probeServer: (server: Member, signal: AbortSignal) => Promise<string | undefined>;
  readonly mirrors: Mirrors;
  readonly actions: Actions;
  readonly renderings: Renderings;
  readonly lock: RolloutLock;
  readonly turns: Turns;
}

/** What one pass does for each pool: plan, lock, and carry out. */
export class PoolSteps {
  /** How long the next pass may wait. The steps shorten it. */
  pause: number;
  readonly #parts: StepParts;

  constructor(parts: StepParts, pause: number) {
    this.#parts = parts;
    this.pause = pause;
  }

  /** Takes the lock before a pool acts, and gives the pool's nodes at work. Orders that change nothing need none. */
  async lockFor(plan: PoolPlan, { target }: Rendering, signal: AbortSignal): Promise<string[]> {
    const nodes = nodesAtWork({ nodes: plan.progress, halt: plan.halt });
    if (nodes.length > 0 && plan.busy > 0) {
      const configs = nodes.map((name) => this.#parts.mirrors.records.items.get(name)?.status?.config);
      const upgrades = configs.some((config) => this.#parts.renderings.cost(config, target).upgrade);
      const givesOrders = plan.actions.some(({ type }) => type === 'order');
      await this.#parts.lock.hold(upgrades ? 'upgrade' : 'roll-out', nodes, givesOrders, signal);
    }
    return nodes;
  }

  async plan(
    pool: CheckedPool,
    { target }: Rendering,
    machines: readonly Machine[],
    heldBy: PoolInput['heldBy'],
    signal: AbortSignal,
  ): Promise<PoolPlan> {
    const { name: leader, members, probeServer, lock, turns } = this.#parts;
    const cost = (from: string | undefined): Disruption => this.#parts.renderings.cost(from, target);
    const input = {
      spec: pool.spec,
      target,
      halt: pool.object.status?.halt,
      settled: pool.object.status?.history?.[0] === target,
      downtimeAccepted: pool.object.metadata.annotations?.[CONSENTS.downtime] === target,
      machines,
      cost,
      heldBy,
      whyNoDrain: () => lock.whyNoDrain ?? turns.whyNoDrain(pool.name),
      givesWay: turns.givesWay(pool.name),
      leader,
      now: Date.now(),
    };
    const serverTroubles = pool.name === SERVER_POOL ? new Map<string, string>() : undefined;
    const hopeful = planPool({ ...input, serverTroubles });
    if (!serverTroubles || !hopeful.actions.some(({ type }) => type === 'order' || type === 'drain')) {
      return hopeful;
    }
    // A Node stays Ready for most of a minute after its host has died, so each server is asked just before it matters.
    await Promise.all(
      members.servers.map(async (server) => {
        const trouble = await probeServer(server, signal);
        if (trouble) {
          serverTroubles.set(server.name, trouble);
          this.pause = Math.min(this.pause, SECOND);
        }
      }),
    );
    return planPool({ ...input, serverTroubles });
  }

  async carryOut(
    pool: CheckedPool,
    rendering: Rendering,
    machines: readonly Machine[],
    plan: PoolPlan,
    signal: AbortSignal,
  ): Promise<void> {
    const { object, name } = pool;
    const status = poolStatus(object, rendering, machines, plan);
    // Before any action, so that a halt is stored by the time the order that caused it is closed.
    if (!isDeepStrictEqual(status, object.status)) {
      const path = `${collections.pools}/${name}/status`;
      this.#parts.mirrors.expect('pools', await this.#parts.api.replace(path, { ...object, status }, { signal }));
      if (plan.halt && !isDeepStrictEqual(plan.halt, object.status?.halt)) {
        const message = `halted pool ${name}: ${plan.halt.node} ${plan.halt.reason}`;
        await recordEvent({ component: 'updates', action: 'halted', message, requestedBy: 'holdfast' });
      }
    }
    for (const action of plan.actions) {
      const perform = async (): Promise<number | undefined> => {
        const finished = action.type === 'close' && this.#parts.members.find(action.node);
        if (finished) {
          await this.#parts.actions.carryMarks(finished, (config) => this.#parts.renderings.find(config));
        }
        return this.#parts.actions.perform(action, object, rendering.target, signal);
      };
      const pause = await perform().catch((error: unknown) => {
        signal.throwIfAborted();
        // One node's trouble must not hold up the others.
        if (!hasStatus(error, 409)) {
          log.warn(`roll-out: cannot ${action.type} ${action.node}: ${messageOf(error)}`);
        }
        return SECOND;
      });
      this.pause = Math.min(this.pause, pause ?? this.pause);
    }
    await this.#parts.actions.tellNodes(machines, plan, signal);
    await this.#parts.actions.endConsents(object, rendering.target, plan, signal);
  }
}
