import type { Endpoint } from '../wire/endpoint.ts';
import type { Answer, IndirectPing, Message, Ping } from '../wire/messages.ts';
import type { Timer } from './environment.ts';
import { limits, timing } from './settings.ts';
import type { View } from './view.ts';

export type Outcome = (answered: boolean, nacks: number) => void;

interface Pending {
  readonly done: Outcome;
  readonly timer: Timer;
  nacks: number;
}

/** Matches answers to the pings that are under way. */
export class Pings {
  readonly #view: View;
  readonly #pending = new Map<number, Pending>();
  #relayed = 0;
  #sequence: number;

  constructor(view: View) {
    this.#view = view;
    // A random start, so that an ack recorded in an earlier run answers nothing.
    this.#sequence = Math.floor(view.environment.random() * 2 ** 30);
  }

  get size(): number {
    return this.#pending.size;
  }

  /** Makes a ping for the caller to send. Past the limit there is none, and `done` is never called. */
  expect(name: string, timeout: number, done: Outcome): Ping | undefined {
    if (this.#pending.size >= limits.pendingPings) {
      this.#view.counters.overLimit++;
      return undefined;
    }
    const sequence = (this.#sequence + 1) % 2 ** 30;
    this.#sequence = sequence;
    const timer = this.#view.deadline(timeout, () => this.#settle(sequence, false));
    this.#pending.set(sequence, { done, timer, nacks: 0 });
    return { kind: 'ping', sequence, name, sender: this.#view.self };
  }

  /** Pings a name at an address, after the `preface` in the same packet. Tells whether it was sent. */
  ask(name: string, endpoint: Endpoint, preface: readonly Message[], done: Outcome): boolean {
    const ping = this.expect(name, timing.probeTimeout, done);
    if (ping) {
      this.#view.environment.send(endpoint, [...preface, ping]);
    }
    return ping !== undefined;
  }

  isPending(sequence: number): boolean {
    return this.#pending.has(sequence);
  }

  onAnswer({ kind, sequence }: Answer): void {
    if (kind === 'ack') {
      this.#settle(sequence, true);
      return;
    }
    const pending = this.#pending.get(sequence);
    if (pending) {
      pending.nacks++;
    }
  }

  /** Pings on another member's behalf. */
  relay({ name, target, sequence, wantsNack }: IndirectPing, replyTo: Endpoint): void {
    if (this.#relayed >= limits.relayedPings) {
      this.#view.counters.overLimit++;
      return;
    }
    // A little short of the asker's own wait, or the nack would always come too late.
    const ping = this.expect(name, timing.probeTimeout * 0.8, (answered) => {
      this.#relayed--;
      if (answered || wantsNack) {
        this.#view.environment.send(replyTo, [{ kind: answered ? 'ack' : 'nack', sequence }]);
      }
    });
    if (ping) {
      this.#relayed++;
      this.#view.environment.send(target, [ping]);
    }
  }

  /** Drops every ping without an outcome. */
  abandon(): void {
    for (const { timer } of this.#pending.values()) {
      timer.cancel();
    }
    this.#pending.clear();
    this.#relayed = 0;
  }

  #settle(sequence: number, answered: boolean): void {
    const pending = this.#pending.get(sequence);
    if (pending) {
      this.#pending.delete(sequence);
      pending.timer.cancel();
      pending.done(answered, pending.nacks);
    }
  }
}
