// The roll-outs' side of the disruption lock. All pools share one claim, which passes from leader to leader.
import { isDeepStrictEqual } from 'node:util';
import type { Lease } from '../../../base/clients/kubernetes-types.ts';
import {
  CLAIM_LIFE,
  type Claim,
  ClaimWatch,
  claimOf,
  describeClaim,
  type Lock,
  lockOf,
} from '../../../runtime/disruption.ts';

const ROLLOUTS = 'roll-outs';
/** For this long after a write, nobody can take the claim for void before the pool's status shows the new orders. */
const FRESH = CLAIM_LIFE / 6;

type Write = (seen: Lease | undefined, lock: Lock, signal?: AbortSignal) => Promise<Lease>;

export class RolloutLock {
  readonly #server: string;
  readonly #write: Write;
  readonly #now: () => number;
  readonly #watches = { holder: new ClaimWatch(), waiting: new ClaimWatch() };
  #lease: Lease | undefined;
  #own: Claim | undefined;
  #rival: Claim | undefined;
  #waiting: Claim | undefined;
  #writtenAt = Number.NEGATIVE_INFINITY;

  constructor(server: string, write: Write, now: () => number) {
    this.#server = server;
    this.#write = write;
    this.#now = now;
  }

  /** Begins a pass. */
  see(lease: Lease | undefined): void {
    const { holder, waiting } = lockOf(lease);
    this.#lease = lease;
    this.#own = holder?.id === ROLLOUTS ? holder : undefined;
    this.#rival = this.#watches.holder.ifAlive(this.#own ? undefined : holder, this.#now());
    this.#waiting = this.#watches.waiting.ifAlive(waiting, this.#now());
  }

  get whyNoDrain(): string | undefined {
    return this.#rival && `the disruption lock, which is held for ${describeClaim(this.#rival)}`;
  }

  get whyNoOrder(): string | undefined {
    const next = this.#waiting && `the disruption lock, which goes first to ${describeClaim(this.#waiting)}`;
    return this.whyNoDrain ?? next;
  }

  /** Comes before a pool acts on these nodes. Fails with 409 if the lock is no longer as it was seen. */
  async hold(purpose: string, nodes: readonly string[], givesOrders: boolean, signal?: AbortSignal): Promise<void> {
    const isStale = this.#now() - this.#writtenAt >= FRESH;
    if (!this.#rival && (!this.#own || (givesOrders && (isStale || purpose !== this.#own.purpose)))) {
      await this.#store(this.#claim(purpose, nodes), signal);
    }
  }

  /** Ends a pass, with the nodes at work in all pools. It also clears the claims of those that have died. */
  async settle(nodes: readonly string[], signal?: AbortSignal): Promise<void> {
    const own = this.#own;
    const isAccurate = own?.server === this.#server && isDeepStrictEqual(own.nodes, nodes);
    const { holder, waiting } = lockOf(this.#lease);
    const stays = own !== undefined && nodes.length > 0;
    if ((stays ? !isAccurate : holder?.beat !== this.#rival?.beat) || waiting?.beat !== this.#waiting?.beat) {
      // Always with a new beat, since `hold` takes any recent write for a renewal.
      await this.#store(stays ? this.#claim(own.purpose, nodes) : this.#rival, signal);
    }
  }

  #claim(purpose: string, nodes: readonly string[]): Claim {
    return claimOf(ROLLOUTS, { purpose, server: this.#server, nodes }, this.#own?.since);
  }

  async #store(holder: Claim | undefined, signal: AbortSignal | undefined): Promise<void> {
    const startedAt = this.#now();
    this.#lease = await this.#write(this.#lease, { ...lockOf(this.#lease), holder, waiting: this.#waiting }, signal);
    this.#own = holder?.id === ROLLOUTS ? holder : undefined;
    this.#writtenAt = startedAt;
  }
}
