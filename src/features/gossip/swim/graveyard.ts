import type { Alive } from '../wire/messages.ts';
import { limits, timing } from './settings.ts';

export interface Tombstone {
  readonly member: Alive;
  readonly state: 'dead' | 'left';
  readonly buriedAt: number;
  /** The highest seen in any notice of this death. */
  incarnation: number;
}

/** Remembers the dead for a while, and a few of them for much longer, in case they are only cut off. */
export class Graveyard {
  readonly #tombstones = new Map<string, Tombstone>();
  readonly #important: (member: Alive) => boolean;
  /** Those worth redialling, the one that has waited longest first. */
  #lost: Tombstone[] = [];

  constructor(important: (member: Alive) => boolean) {
    this.#important = important;
  }

  get size(): number {
    return this.#tombstones.size;
  }

  get lostCount(): number {
    return this.#lost.length;
  }

  get(name: string): Tombstone | undefined {
    return this.#tombstones.get(name);
  }

  values(): IterableIterator<Tombstone> {
    return this.#tombstones.values();
  }

  add(tombstone: Tombstone, random: number): void {
    if (this.#tombstones.size >= limits.tombstones) {
      // Several at once: finding a Map's oldest entry walks past all that were deleted before it.
      this.#forgetOldest(() => this.#tombstones.size > limits.tombstones * 0.9);
    }
    this.#tombstones.set(tombstone.member.name, tombstone);
    if (tombstone.state === 'left') {
      return;
    }
    // A random victim, so that the members of a cluster remember different ones between them.
    const place = this.#lost.length < limits.lost ? this.#lost.length : Math.floor(random * limits.lost);
    const victim = this.#lost[place];
    if (!victim || !this.#important(victim.member) || this.#important(tombstone.member)) {
      this.#lost[place] = tombstone;
    }
  }

  remove(name: string): void {
    this.#tombstones.delete(name);
    const place = this.#lost.findIndex(({ member }) => member.name === name);
    if (place >= 0) {
      this.#lost.splice(place, 1);
    }
  }

  expire(now: number): void {
    this.#forgetOldest(({ buriedAt }) => now - buriedAt > timing.tombstone);
    if (this.#lost.some(({ buriedAt }) => now - buriedAt > timing.redialFor)) {
      this.#lost = this.#lost.filter(({ buriedAt }) => now - buriedAt <= timing.redialFor);
    }
  }

  nextToRedial(): Tombstone | undefined {
    const next = this.#lost.shift();
    if (next) {
      this.#lost.push(next);
    }
    return next;
  }

  #forgetOldest(condition: (tombstone: Tombstone) => boolean): void {
    for (const tombstone of this.#tombstones.values()) {
      if (!condition(tombstone)) {
        return;
      }
      this.#tombstones.delete(tombstone.member.name);
    }
  }
}
