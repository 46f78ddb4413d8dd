import { monotonic } from './time.ts';

/** Times how long things have been so without a break. It is kept in memory, so time spent powered off never counts. */
export class Vigil {
  #since = new Map<string, number>();

  /** Takes the keys that are so at present, and gives those that have been for at least `duration`. */
  overdue(keys: readonly string[], duration: number, now: number = monotonic()): string[] {
    this.#since = new Map(keys.map((key) => [key, this.#since.get(key) ?? now]));
    return [...this.#since].filter(([, since]) => now - since >= duration).map(([key]) => key);
  }
}
