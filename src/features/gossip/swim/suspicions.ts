import type { Accusation, Alive } from '../wire/messages.ts';
import type { Timer } from './environment.ts';
import type { Pings } from './pings.ts';
import { confirmationsWanted, suspicionTimeout, timing } from './settings.ts';
import type { View } from './view.ts';

interface Suspicion {
  readonly name: string;
  readonly startedAt: number;
  readonly clusterSize: number;
  readonly accusers: string[];
  incarnation: number;
  timer: Timer | undefined;
  lastCallMade: boolean;
}

/** The way from alive to dead: suspicion, confirmation, a last call, burial. */
export class Suspicions {
  readonly #view: View;
  readonly #pings: Pings;
  readonly #open = new Map<string, Suspicion>();

  constructor(view: View, pings: Pings) {
    this.#view = view;
    this.#pings = pings;
  }

  get size(): number {
    return this.#open.size;
  }

  has(name: string): boolean {
    return this.#open.has(name);
  }

  /** The incarnation that a member must exceed to be believed. */
  incarnationOf(member: Alive): number {
    return this.#open.get(member.name)?.incarnation ?? member.incarnation;
  }

  /** Tells whether this opened a suspicion. */
  onSuspect(member: Alive, accusation: Accusation): boolean {
    const open = this.#open.get(member.name);
    if (accusation.incarnation < (open ?? member).incarnation) {
      return false;
    }
    if (!open) {
      this.#view.spread(accusation);
      this.#schedule(this.#begin(member, accusation));
      return true;
    }
    open.incarnation = accusation.incarnation;
    const wanted = !open.lastCallMade && open.accusers.length <= confirmationsWanted(open.clusterSize);
    if (wanted && !open.accusers.includes(accusation.accuser)) {
      open.accusers.push(accusation.accuser);
      this.#view.spread(accusation);
      this.#schedule(open);
    }
    return false;
  }

  /**
   * A member that this one had no doubt about gets a last call first. The verdict may come from the far side of a
   * partition that has just healed.
   */
  onDead(member: Alive, accusation: Accusation): void {
    const open = this.#open.get(member.name);
    if (accusation.incarnation < (open ?? member).incarnation) {
      return;
    }
    if (accusation.accuser === member.name || (open && !open.lastCallMade)) {
      this.#bury(member, accusation);
    } else if (open) {
      open.incarnation = accusation.incarnation;
    } else {
      this.#lastCall(this.#begin(member, accusation));
    }
  }

  /** Tells whether there was a suspicion to drop. */
  drop(name: string): boolean {
    this.#open.get(name)?.timer?.cancel();
    return this.#open.delete(name);
  }

  dropAll(): void {
    for (const name of this.#open.keys()) {
      this.#acquit(name);
    }
  }

  #begin(member: Alive, { name, incarnation, accuser }: Accusation): Suspicion {
    const suspicion: Suspicion = {
      name,
      startedAt: this.#view.environment.now(),
      clusterSize: this.#view.clusterSize,
      accusers: [accuser],
      incarnation,
      timer: undefined,
      lastCallMade: false,
    };
    this.#open.set(name, suspicion);
    this.#view.options.onEvent({ kind: 'suspect', member });
    return suspicion;
  }

  #schedule(suspicion: Suspicion): void {
    const { environment } = this.#view;
    const end = suspicion.startedAt + suspicionTimeout(suspicion.clusterSize, suspicion.accusers.length - 1);
    const delay = Math.max(0, end - timing.probeTimeout - environment.now());
    suspicion.timer?.cancel();
    suspicion.timer = environment.after(delay, () => this.#lastCall(suspicion));
  }

  #lastCall(suspicion: Suspicion): void {
    const { name } = suspicion;
    const member = this.#view.members.get(name);
    if (!member) {
      return;
    }
    const charge = this.#view.accusation('suspect', name, suspicion.incarnation);
    suspicion.lastCallMade = this.#pings.ask(name, member.endpoint, [charge], (answered) => {
      if (this.#open.get(name) !== suspicion) {
        return;
      }
      if (answered) {
        this.#acquit(name);
      } else {
        this.#bury(member, this.#view.accusation('dead', name, suspicion.incarnation));
      }
    });
    if (!suspicion.lastCallMade) {
      suspicion.timer = this.#view.environment.after(timing.probeTimeout, () => this.#lastCall(suspicion));
    }
  }

  #acquit(name: string): void {
    const member = this.#view.members.get(name);
    if (this.drop(name) && member) {
      this.#view.options.onEvent({ kind: 'alive', member });
    }
  }

  #bury(member: Alive, notice: Accusation): void {
    const { members, graveyard, environment, options } = this.#view;
    const state = notice.accuser === member.name ? 'left' : 'dead';
    this.drop(member.name);
    members.delete(member.name);
    graveyard.add(
      { member, state, incarnation: notice.incarnation, buriedAt: environment.now() },
      environment.random(),
    );
    this.#view.spread(notice);
    options.onEvent({ kind: state, member });
  }
}
