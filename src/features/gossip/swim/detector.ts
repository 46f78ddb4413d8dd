import type { Alive } from '../wire/messages.ts';
import type { Pacer } from './pacer.ts';
import type { Pings } from './pings.ts';
import { type ProbeResult, probe } from './probe.ts';
import { limits } from './settings.ts';
import type { Suspicions } from './suspicions.ts';
import type { View } from './view.ts';

/** Chooses whom to probe: each member in turn, and out of turn those that there is reason to doubt. */
export class Detector {
  readonly #view: View;
  readonly #pings: Pings;
  readonly #suspicions: Suspicions;
  readonly #pacer: Pacer;
  readonly #doubted = new Set<string>();
  #busy = false;

  constructor(view: View, pings: Pings, suspicions: Suspicions, pacer: Pacer) {
    this.#view = view;
    this.#pings = pings;
    this.#suspicions = suspicions;
    this.#pacer = pacer;
  }

  get doubts(): number {
    return this.#doubted.size;
  }

  isDoubted(name: string): boolean {
    return this.#doubted.has(name);
  }

  /** Called once a probe interval. An unwell member's probe takes longer, so it probes less often. */
  tick(): void {
    const target = this.#busy ? undefined : this.#view.members.nextToProbe();
    if (target) {
      this.#busy = this.#probe(target, (_, trouble) => {
        this.#busy = false;
        this.#view.adjustHealth(trouble);
      });
    }
  }

  doubt(member: Alive): void {
    const { name } = member;
    if (this.#doubted.has(name) || this.#doubted.size >= limits.members) {
      return;
    }
    this.#doubted.add(name);
    this.#pacer.add(() => {
      const target = this.#view.members.get(name);
      if (!target || !this.#probe(target, () => this.#doubted.delete(name))) {
        this.#doubted.delete(name);
      }
    }, this.#view.isImportant(member));
  }

  reset(): void {
    this.#doubted.clear();
    this.#busy = false;
  }

  #probe(target: Alive, done: ProbeResult): boolean {
    const view = this.#view;
    const charge = view.accusation('suspect', target.name, this.#suspicions.incarnationOf(target));
    return probe(view, this.#pings, target, this.#suspicions.has(target.name) ? [charge] : [], (answered, trouble) => {
      done(answered, trouble);
      // A member that has moved or spoken up meanwhile has a new entry, and the failure says nothing about that.
      if (!answered && view.members.get(target.name) === target) {
        this.#suspicions.onSuspect(target, charge);
        view.environment.send(target.endpoint, [charge]);
      }
    });
  }
}
