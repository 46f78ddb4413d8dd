import { succeeds } from '../../base/errors.ts';
import { HOUR, MINUTE, monotonic } from '../../base/time.ts';
import { readTimeLeft, saveTimeLeft } from './disks.ts';
import type { Folder } from './routes.ts';

/** A restart loses this much of the count at most, and the data stays that much longer. */
const SAVE_INTERVAL = 10 * MINUTE;
/** For data with no count, as on a disk from another host. It gives a wrong clock the time to be set. */
const LEAST_UNCOUNTED = HOUR;

/** Counts down the time of data that is set aside while the daemon runs, since the date may jump ahead. */
export class Countdown {
  /** By volume, on the monotonic clock. */
  #ends = new Map<string, number>();
  #saved = { names: '', at: 0 };

  start(name: string, milliseconds: number): void {
    this.#ends.set(name, monotonic() + milliseconds);
    this.#saved.at = Number.NEGATIVE_INFINITY;
  }

  /** The date must have come too, since that is what the user was told. */
  isUp({ name, until = Infinity }: Folder): boolean {
    return until <= Date.now() && (this.#ends.get(name) ?? Infinity) <= monotonic();
  }

  /** Takes all the folders that the host has now. */
  async follow(folders: readonly Folder[]): Promise<void> {
    const aside = folders.filter(({ until }) => until !== undefined);
    const stored = aside.every(({ name }) => this.#ends.has(name)) ? {} : await readTimeLeft();
    const now = monotonic();
    const endOf = ({ name, until = 0 }: Folder): number =>
      this.#ends.get(name) ?? now + (stored[name] ?? Math.max(until - Date.now(), LEAST_UNCOUNTED));
    this.#ends = new Map(aside.map((folder) => [folder.name, endOf(folder)]));
    const names = [...this.#ends.keys()].join();
    if (names !== this.#saved.names || (names && now - this.#saved.at >= SAVE_INTERVAL)) {
      const left = Object.fromEntries([...this.#ends].map(([name, end]) => [name, Math.max(0, Math.ceil(end - now))]));
      // A full disk must not hold up the sweep, which may make room on it.
      if (await succeeds(saveTimeLeft(left))) {
        this.#saved = { names, at: now };
      }
    }
  }
}
