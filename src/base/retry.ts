import { messageOf } from './errors.ts';
import { formatDuration, monotonic, sleep, Timeout } from './time.ts';

export interface Backoff {
  readonly first: number;
  readonly most: number;
}

/** Doubles with each failure, from `first` to `most`, less up to a quarter so that nodes do not act in step. */
export function backoffDelay(failures: number, backoff: Backoff, random: number = Math.random()): number {
  const delay = Math.min(backoff.most, backoff.first * 2 ** Math.max(0, failures - 1));
  return Math.round(delay * (1 - random / 4));
}

export interface RetryOptions {
  /** No new attempt starts after this many milliseconds. */
  readonly timeout: number;
  readonly backoff?: Backoff;
  readonly signal?: AbortSignal | undefined;
  /** Which errors deserve another attempt. All do by default. */
  readonly when?: (error: unknown) => boolean;
  readonly onRetry?: (error: unknown) => void;
}

/** Repeats an attempt until it succeeds. When time runs out it throws the last attempt's own error. */
export async function retry<T>(options: RetryOptions, attempt: () => Promise<T>): Promise<T> {
  const { timeout, backoff = { first: 100, most: 2000 }, signal, when = () => true } = options;
  const end = monotonic() + timeout;
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      const left = end - monotonic();
      if (signal?.aborted || left <= 0 || !when(error)) {
        throw error;
      }
      options.onRetry?.(error);
      await sleep(Math.min(left, backoffDelay(failures, backoff)), signal);
    }
  }
}

class NotYet extends Timeout {}

export interface WaitOptions {
  /** Completes "gave up waiting for ...". */
  readonly what: string;
  readonly timeout: number;
  readonly interval?: number;
  readonly signal?: AbortSignal | undefined;
  /** Which errors of the check mean "not yet". None do by default. */
  readonly tolerate?: (error: unknown) => boolean;
}

/** Polls until the check gives something other than undefined or false, and returns that. */
export function waitFor<T>(options: WaitOptions, check: () => Promise<T | undefined | false>): Promise<T> {
  const { what, timeout, interval = 100, signal } = options;
  const gaveUp = `gave up waiting for ${what} after ${formatDuration(timeout)}`;
  const backoff = { first: interval, most: interval };
  return retry({ timeout, backoff, signal, when: (error) => error instanceof NotYet }, async () => {
    const result = await check().catch((cause: unknown) => {
      throw options.tolerate?.(cause) ? new NotYet(`${gaveUp}: ${messageOf(cause)}`, { cause }) : cause;
    });
    if (result === undefined || result === false) {
      throw new NotYet(gaveUp);
    }
    return result;
  });
}
