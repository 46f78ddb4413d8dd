import type { Timer } from '../../../src/features/gossip/swim/environment.ts';

/** A small seeded generator (mulberry32), giving numbers from 0 up to 1. */
export function seededRandom(seed: number): () => number {
  const state = Int32Array.of(seed);
  return () => {
    const next = ((state[0] ?? 0) + 0x6d2b79f5) | 0;
    state[0] = next;
    let mixed = Math.imul(next ^ (next >>> 15), next | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Whoever an action belongs to decides whether it runs now, later or never. */
export interface Owner {
  perform(appointment: Appointment): void;
}

export class Appointment implements Timer {
  readonly owner: Owner;
  action: (() => void) | undefined;

  constructor(owner: Owner, action: () => void) {
    this.owner = owner;
    this.action = action;
  }

  cancel(): void {
    this.action = undefined;
  }
}

/** Virtual time, in whole milliseconds. */
export class VirtualClock {
  readonly #due = new Map<number, Appointment[]>();
  now = 0;

  schedule(delay: number, appointment: Appointment): Appointment {
    const time = this.now + Math.max(1, Math.round(delay));
    const appointments = this.#due.get(time);
    if (appointments) {
      appointments.push(appointment);
    } else {
      this.#due.set(time, [appointment]);
    }
    return appointment;
  }

  advance(duration: number): void {
    for (const end = this.now + duration; this.now < end; ) {
      const appointments = this.#due.get(++this.now);
      if (appointments) {
        this.#due.delete(this.now);
        for (const appointment of appointments) {
          appointment.owner.perform(appointment);
        }
      }
    }
  }
}
