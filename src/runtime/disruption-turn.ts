// The disruption lock, for work that one process sees through. Roll-outs outlive their leader, and have their own side.
import { randomUUID } from 'node:crypto';
import { hasStatus, type Kubernetes, unlessMissing } from '../base/clients/kubernetes.ts';
import type { Lease } from '../base/clients/kubernetes-types.ts';
import { Failure, messageOf, succeeds } from '../base/errors.ts';
import { log } from '../base/log.ts';
import { retry } from '../base/retry.ts';
import { monotonic, SECOND, sleep } from '../base/time.ts';
import { collections } from '../model/resources.ts';
import {
  CLAIM_LIFE,
  ClaimWatch,
  claimOf,
  describeClaim,
  type Intent,
  LOCK_PATH,
  lockOf,
  nodesAtWork,
  type PoolProgress,
  writeLock,
} from './disruption.ts';

export type LockApi = Pick<Kubernetes, 'find' | 'list' | 'create' | 'replace'>;

const RENEWAL = CLAIM_LIFE / 6;

/** The turn did not come in time. Nothing was begun. */
export class LockBusy extends Failure {}

/** `shared`: the node to be removed is one that a roll-out is at work on, and may be stuck on. */
type Attempt = 'taken' | 'shared' | { readonly behind: string };

/** One contender's steps. Each fails with 409 if another wrote in between. */
export class Turn {
  readonly #id = randomUUID();
  readonly #api: LockApi;
  readonly #intent: Intent;
  readonly #now: () => number;
  readonly #holder = new ClaimWatch();
  #askedAt = Number.NEGATIVE_INFINITY;

  constructor(api: LockApi, intent: Intent, now: () => number = monotonic) {
    this.#api = api;
    this.#intent = intent;
    this.#now = now;
  }

  /** Takes the lock, or else asks to be next. */
  async take(signal?: AbortSignal): Promise<Attempt> {
    const { purpose, nodes } = this.#intent;
    const lease = await this.#read(signal);
    const lock = lockOf(lease);
    const holder = this.#holder.ifAlive(lock.holder, this.#now());
    // The pools outlast a leader that reboots, and are all that a leader of release 0.1 writes.
    const pools = await unlessMissing(this.#api.list<{ status?: PoolProgress }>(collections.pools, { signal }));
    const atWork = (pools ?? []).flatMap(({ status }) => nodesAtWork(status));
    if (purpose === 'removal' && nodes.every((node) => atWork.includes(node))) {
      return 'shared';
    }
    // A write of its own may have gone through though its answer was lost.
    const rival = holder?.id === this.#id ? undefined : holder;
    const ahead = rival ?? (atWork.length > 0 ? { purpose: 'roll-out', server: '', nodes: atWork } : undefined);
    const claim = claimOf(this.#id, this.#intent);
    const others = lock.waiting?.id === this.#id ? undefined : lock.waiting;
    if (!ahead) {
      await writeLock(this.#api, lease, { ...lock, holder: claim, waiting: others }, signal);
      return 'taken';
    }
    if (!lock.waiting || this.#now() - this.#askedAt >= RENEWAL) {
      await writeLock(this.#api, lease, { ...lock, waiting: claim }, signal);
      this.#askedAt = this.#now();
    }
    return { behind: describeClaim(ahead) };
  }

  /** False if the lock is no longer this one's. */
  async renew(signal?: AbortSignal): Promise<boolean> {
    const lease = await this.#read(signal);
    const lock = lockOf(lease);
    if (lock.holder?.id !== this.#id) {
      return false;
    }
    await writeLock(this.#api, lease, { ...lock, holder: claimOf(this.#id, this.#intent, lock.holder.since) }, signal);
    return true;
  }

  /** Gives up the lock, or the place in line. */
  async leave(): Promise<void> {
    const lease = await this.#read();
    const lock = lockOf(lease);
    const [holder, waiting] = [lock.holder, lock.waiting].map((claim) => (claim?.id === this.#id ? undefined : claim));
    if (holder !== lock.holder || waiting !== lock.waiting) {
      await writeLock(this.#api, lease, { ...lock, holder, waiting });
    }
  }

  #read(signal?: AbortSignal): Promise<Lease | undefined> {
    return this.#api.find<Lease>(LOCK_PATH, { signal, timeout: RENEWAL, waitWhenThrottled: false });
  }
}

export interface TurnOptions extends Intent {
  /** How long to wait for the turn. It takes CLAIM_LIFE to outwait a holder that has died. */
  readonly wait: number;
  /** Ends the wait, and not the work. */
  readonly signal?: AbortSignal | undefined;
}

/** Runs one step under the lock. The step is not stopped if the lock is lost, since neither user's can be. */
export async function withDisruptionLock<T>(api: LockApi, options: TurnOptions, work: () => Promise<T>): Promise<T> {
  const turn = new Turn(api, options);
  const ended = new AbortController();
  let keeping: Promise<void> | undefined;
  try {
    keeping = (await awaitTurn(turn, options)) === 'taken' ? keep(turn, ended.signal) : undefined;
    return await work();
  } finally {
    ended.abort();
    await keeping;
    await retry({ timeout: RENEWAL }, () => turn.leave()).catch((error: unknown) =>
      log.warn(`the disruption lock is left to run out: ${messageOf(error)}`),
    );
  }
}

async function awaitTurn(turn: Turn, { wait, signal }: TurnOptions): Promise<'taken' | 'shared'> {
  const deadline = monotonic() + wait;
  for (; ; await sleep(SECOND / 4, signal)) {
    const startedAt = monotonic();
    const attempt = await turn.take(signal).catch((error: unknown) => {
      // The API may be away because the holder is rebooting its server.
      if (startedAt >= deadline && !hasStatus(error, 409)) {
        throw error;
      }
      return { behind: 'other work' };
    });
    if (typeof attempt === 'string') {
      return attempt;
    }
    if (startedAt >= deadline) {
      throw new LockBusy(`the disruption lock is held for ${attempt.behind}`, {
        fix: 'Try again when that has ended. "holdfast rollout pause" makes a roll-out give way, even in mid-drain.',
      });
    }
  }
}

async function keep(turn: Turn, ended: AbortSignal): Promise<void> {
  let pause = RENEWAL;
  while (await succeeds(sleep(pause, ended))) {
    pause = (await succeeds(turn.renew(ended))) ? RENEWAL : SECOND;
  }
}
