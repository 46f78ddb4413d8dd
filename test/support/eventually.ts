import { retry } from '../../src/base/retry.ts';
import { SECOND } from '../../src/base/time.ts';

export interface Patience {
  /** 30 s by default. */
  readonly timeout?: number;
  readonly interval?: number;
}

/** Repeats a check until it stops throwing, and gives its result. At the deadline it throws the check's own error. */
export function eventually<T>(check: () => Promise<T>, patience: Patience = {}): Promise<T> {
  const { timeout = 30 * SECOND, interval = 300 } = patience;
  return retry({ timeout, backoff: { first: Math.min(100, interval), most: interval } }, check);
}
