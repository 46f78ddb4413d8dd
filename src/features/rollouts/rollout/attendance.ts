import { Trigger } from '../../../base/tasks.ts';
import { monotonic, SECOND } from '../../../base/time.ts';
import { isBusy, type Machine, unreadOrder } from './machines.ts';

export const ASKING_INTERVAL: number = 4 * SECOND;

interface Entry {
  askedAt: number;
  wasReady?: boolean | undefined;
  silentSince?: number | undefined;
  /** The last order that it was given, if it has not been seen to take it. */
  ignored?: string | undefined;
  unread?: { readonly id: string; readonly since: number } | undefined;
}

/**
 * Whether the daemons of doubtful nodes answer. A Node's readiness cannot say: it outlasts a dead host by most of a
 * minute, and a node that is not Ready may be waiting for the very config that mends it.
 */
export class Attendance extends Trigger {
  readonly #answers: (name: string) => Promise<boolean>;
  readonly #entries = new Map<string, Entry>();

  constructor(answers: (name: string) => Promise<boolean>) {
    super();
    this.#answers = answers;
  }

  /** Adds what is known of its absence to a machine, and asks again in the background. */
  async take(machine: Machine): Promise<Machine> {
    const { name, node, record } = machine;
    const known = this.#entries.get(name);
    const isSuspect = known?.silentSince !== undefined && known.ignored !== undefined && known.wasReady;
    if (node?.ready && record.status && !isBusy(machine) && !isSuspect) {
      this.#entries.delete(name);
      return machine;
    }
    const entry = known ?? { askedAt: Number.NEGATIVE_INFINITY };
    this.#entries.set(name, entry);
    const age = (since: number | undefined): number | undefined =>
      since === undefined ? undefined : monotonic() - since;
    const sinceAsked = monotonic() - entry.askedAt;
    const isStale = entry.wasReady !== node?.ready || sinceAsked >= 3 * ASKING_INTERVAL;
    if (isStale || sinceAsked >= ASKING_INTERVAL) {
      entry.wasReady = node?.ready;
      const asking = this.#ask(name, entry);
      // A node is neither passed over nor, if it is not Ready, given an order on the strength of an old answer.
      if (isStale && (!node?.ready || entry.silentSince !== undefined)) {
        await asking;
      }
    }
    const id = unreadOrder(machine)?.id;
    entry.ignored = id ?? (entry.ignored === record.status?.order?.id ? undefined : entry.ignored);
    if (id !== entry.unread?.id) {
      entry.unread = id === undefined ? undefined : { id, since: monotonic() };
    }
    return { ...machine, silentFor: age(entry.silentSince), unreadFor: age(entry.unread?.since) };
  }

  async #ask(name: string, entry: Entry): Promise<void> {
    entry.askedAt = monotonic();
    const silentSince = (await this.#answers(name)) ? undefined : (entry.silentSince ?? entry.askedAt);
    if (silentSince !== entry.silentSince) {
      entry.silentSince = silentSince;
      this.fire();
    }
  }
}
