import { randomBytes } from 'node:crypto';
import { mapAtMost } from '../../../base/concurrency.ts';
import { Failure } from '../../../base/errors.ts';
import { retry } from '../../../base/retry.ts';
import { serializer } from '../../../base/tasks.ts';
import { SECOND, sleep } from '../../../base/time.ts';
import type { Member } from '../../../runtime/members.ts';
import type { RotationResult } from '../routes.ts';
import { isSettled, type Keyring, nextStep, supersedes } from './keyring.ts';

export interface RotationParts {
  readonly keys: { readonly ring: Keyring; adopt(ring: Keyring): Promise<void> };
  /** The other nodes in the address book. */
  others(): readonly Member[];
  isAlive(name: string): boolean;
  /** Tells a node to fetch the ring from this server, and gives the version that it then has. No key travels in it. */
  nudge(member: Member, signal: AbortSignal): Promise<number>;
}

const NUDGES_AT_ONCE = 32;
/** For a node that gossips and so would be taken for dead without the key. One that refuses cannot hold up a removal. */
const PATIENCE = 8 * SECOND;
/** For packets sealed with the old key to arrive. */
const GRACE = 500;

/** Drives a rotation from one server. */
export class Rotation {
  readonly #parts: RotationParts;
  readonly #inOrder = serializer();

  constructor(parts: RotationParts) {
    this.#parts = parts;
  }

  /** An unfinished rotation is finished first: its key may be known to a node that was removed since. */
  rotate(signal: AbortSignal): Promise<RotationResult> {
    return this.#inOrder(async () => {
      const unreachable = new Set<string>();
      await this.#finish(unreachable, signal);
      await this.#step(signal);
      await this.#finish(unreachable, signal);
      const names = this.#parts.others().map(({ name }) => name);
      return {
        updated: names.filter((name) => !unreachable.has(name)),
        pending: names.filter((name) => unreachable.has(name)),
      };
    });
  }

  resume(signal: AbortSignal): Promise<void> {
    return this.#inOrder(() => this.#finish(new Set(), signal));
  }

  /** The ring as it stands is spread first, since whoever made it may have stopped half-way. */
  async #finish(unreachable: Set<string>, signal: AbortSignal): Promise<void> {
    if (isSettled(this.#parts.keys.ring)) {
      return;
    }
    await this.#spread(unreachable, signal);
    while (!isSettled(this.#parts.keys.ring)) {
      await sleep(GRACE, signal);
      await this.#step(signal);
      await this.#spread(unreachable, signal);
    }
  }

  async #step(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { keys } = this.#parts;
    await keys.adopt(nextStep(keys.ring, () => randomBytes(32).toString('base64')));
  }

  async #spread(unreachable: Set<string>, signal: AbortSignal): Promise<void> {
    const { keys, others, isAlive, nudge } = this.#parts;
    const { ring } = keys;
    // Waiting out hundreds of dead workers would hold up a removal. Servers are few, and worth a try regardless.
    for (const { name } of others().filter(({ name, role }) => role === 'worker' && !isAlive(name))) {
      unreachable.add(name);
    }
    const waiting = others().filter(({ name }) => !unreachable.has(name));
    await mapAtMost(NUDGES_AT_ONCE, waiting, (target) =>
      retry({ timeout: PATIENCE, signal, when: () => isAlive(target.name) }, async () => {
        if ((await nudge(target, signal)) !== ring.version) {
          throw new Failure(`${target.name} did not take the key`);
        }
      }).catch(() => unreachable.add(target.name)),
    );
    signal.throwIfAborted();
    if (supersedes(keys.ring, ring)) {
      throw new Failure('another server is changing the gossip key', { fix: 'Wait a minute, then run this again.' });
    }
  }
}
