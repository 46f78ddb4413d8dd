// Pools take turns at what disrupts a node. Who has the turn is read from the API in each pass. Only the patience with
// a drain that does not end is kept in memory, and starts again with a new leader.
import { MINUTE, SECOND } from '../../../base/time.ts';
import { type Disruption, disturbs } from '../config/disruption.ts';
import { isGivenUp } from './absence.ts';
import { isBusy, type Machine } from './machines.ts';
import type { Action } from './planner.ts';

/** It doubles each time that a pool gives way, so that drains which are only slow do end. */
const PATIENCE = 10 * MINUTE;
/** A pool that has given way rests until the others have been idle for this long. */
const REST = 30 * SECOND;

type Cost = (from: string | undefined, to: string | undefined) => Disruption;

interface Members {
  readonly pool: string;
  readonly members: readonly Machine[];
}

interface Holder {
  readonly pool: string;
  readonly node: string;
  /** False while it has only an order, and must still ask for its drain. */
  readonly hasBegun: boolean;
  /** Its order can be withdrawn. */
  readonly awaitsDrain: boolean;
}

interface Stall {
  /** Since when another pool has waited for this one's drains. */
  since?: number | undefined;
  timesGivenWay: number;
  isResting: boolean;
}

function holderOf(pool: string, machine: Machine, cost: Cost): Holder[] {
  const { spec, status } = machine.record;
  const order = isBusy(machine) ? (spec.order ?? status?.order) : undefined;
  const change = order && cost(status?.config, order.config);
  // One that has failed stays cordoned for an operator, who may never come.
  const isOut = machine.node?.cordon === 'ours' && (order !== undefined || status?.phase !== 'Failed');
  const drains = order?.reboot || change?.drain;
  if (isGivenUp(machine) || !(isOut || drains || (change && disturbs(change)))) {
    return [];
  }
  const hasBegun = isOut || !drains || spec.drained !== undefined;
  return [{ pool, node: machine.name, hasBegun, awaitsDrain: status?.phase === 'Draining' && !spec.drained }];
}

function describe({ pool, node }: Holder): string {
  return `its pool's turn: ${node} of pool ${pool} is updating`;
}

export class Turns {
  readonly #cost: Cost;
  readonly #now: () => number;
  readonly #stalls = new Map<string, Stall>();
  #holders: Holder[] = [];
  #idleSince = 0;

  constructor(cost: Cost, now: () => number) {
    this.#cost = cost;
    this.#now = now;
  }

  /** Begins a pass. */
  see(pools: readonly Members[]): void {
    this.#idleSince = this.#holders.length > 0 ? this.#now() : this.#idleSince;
    this.#holders = pools.flatMap(({ pool, members }) => members.flatMap((each) => holderOf(pool, each, this.#cost)));
    for (const [pool, stall] of this.#stalls) {
      const members = pools.find((each) => each.pool === pool)?.members;
      if (this.givesWay(pool)) {
        stall.isResting = this.#holders.length > 0 || this.#now() - this.#idleSince < REST;
      } else if (!members || members.some((each) => each.record.spec.drained && !isGivenUp(each))) {
        this.#stalls.delete(pool);
      } else if (!this.#isStalled(pool)) {
        stall.since = undefined;
      }
    }
  }

  /** Adds what this pass has decided for a pool, which its records do not show yet. */
  note({ pool, members }: Members, actions: readonly Action[], target: string | undefined): void {
    for (const action of actions) {
      const { node } = action;
      if (action.type === 'drain') {
        this.#holders.push({ pool, node, hasBegun: true, awaitsDrain: true });
      } else if (action.type === 'order') {
        const cost = this.#cost(members.find(({ name }) => name === node)?.record.status?.config, target);
        if (action.reboot || disturbs(cost)) {
          this.#holders.push({ pool, node, hasBegun: !action.reboot && !cost.drain, awaitsDrain: false });
        }
      }
    }
  }

  /** Whether the pool is to take back the orders of nodes that are not drained yet. */
  givesWay(pool: string): boolean {
    return this.#stalls.get(pool)?.isResting ?? false;
  }

  /** What a node of this pool waits for before an order of this cost. Asking counts as waiting. */
  whyNoOrder(pool: string, cost: Disruption): string | undefined {
    if (!disturbs(cost)) {
      return undefined;
    }
    const holder = this.#holders.find((each) => each.pool !== pool);
    if (!holder) {
      return this.givesWay(pool) ? "its pool's turn: a drain took long, so the other pools go first" : undefined;
    }
    this.#press(holder.pool);
    return describe(holder);
  }

  /** Two pools have orders at once if a node that was passed over takes up its own, or if release 0.1 gave them. */
  whyNoDrain(pool: string): string | undefined {
    const holder = this.#holders.find((each) => each.pool !== pool && each.hasBegun);
    if (holder) {
      this.#press(holder.pool);
    }
    return holder && describe(holder);
  }

  #isStalled(pool: string): boolean {
    const own = this.#holders.filter((each) => each.pool === pool);
    return own.length > 0 && own.every(({ awaitsDrain }) => awaitsDrain);
  }

  #press(pool: string): void {
    if (!this.#isStalled(pool) || this.givesWay(pool)) {
      return;
    }
    const stall = this.#stalls.get(pool) ?? { timesGivenWay: 0, isResting: false };
    const { since = this.#now(), timesGivenWay } = stall;
    const isOverdue = this.#now() - since >= PATIENCE * 2 ** timesGivenWay;
    this.#stalls.set(pool, isOverdue ? { timesGivenWay: timesGivenWay + 1, isResting: true } : { ...stall, since });
  }
}
