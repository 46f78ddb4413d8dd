// Tells a start that is slow from one that is stuck.
import { MINUTE, SECOND } from '../../base/time.ts';
import type { Vitals } from './vitals.ts';

/** A host that is busy for good must not hide a fault for good. */
const LONGEST = 30 * MINUTE;
/** An idle node's programs together want about a tenth of a core. */
const BUSY_SHARE = 0.5;
const STALLED_PERCENT = 40;
const LOOK_EVERY = 2 * SECOND;

/** The vitals of a node's processes at one moment, by pid. */
export type Effort = ReadonlyMap<number, Vitals>;

/** Whether the processes ran, stood in line for a core, or were held up by the disk or by memory between two looks. */
function isAtWork(before: Effort, after: Effort): boolean {
  let share = 0;
  for (const [pid, now] of after) {
    const then = before.get(pid);
    if (!then || now.halted) {
      continue;
    }
    if (Math.max(now.pressure.io, now.pressure.memory) >= STALLED_PERCENT) {
      return true;
    }
    // The time in line is summed over threads, and so falls when one ends.
    const wanted = now.cpuTime - then.cpuTime + Math.max(0, now.queueTime - then.queueTime);
    share += wanted / (now.at - then.at);
  }
  return share >= BUSY_SHARE;
}

/** The wait for one thing. Only time in which the node had nothing to do counts against its patience. */
export class Wait {
  readonly #since: number;
  #effort: Effort = new Map();
  #lookedAt: number;
  #idle = 0;
  #isBusy = false;

  constructor(now: number) {
    this.#since = now;
    this.#lookedAt = now;
  }

  get isBusy(): boolean {
    return this.#isBusy;
  }

  lasted(now: number): number {
    return now - this.#since;
  }

  wantsLook(now: number): boolean {
    return now - this.#lookedAt >= LOOK_EVERY;
  }

  look(effort: Effort, now: number): void {
    this.#isBusy = isAtWork(this.#effort, effort);
    this.#idle += this.#isBusy ? 0 : now - this.#lookedAt;
    this.#effort = effort;
    this.#lookedAt = now;
  }

  isOver(patience: number, now: number): boolean {
    return this.#idle > patience || this.lasted(now) > LONGEST;
  }
}
