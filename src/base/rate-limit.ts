import { monotonic, SECOND } from './time.ts';

export interface Rate {
  readonly perSecond: number;
  readonly burst: number;
}

const REMEMBERED_CALLERS = 4096;

/** A token bucket for each caller. Gives the function that says whether one more call is allowed. */
export function rateLimiter(rate: Rate, now: () => number = monotonic): (caller: string) => boolean {
  const buckets = new Map<string, { readonly tokens: number; readonly at: number }>();
  return (caller) => {
    const at = now();
    const last = buckets.get(caller) ?? { tokens: rate.burst, at };
    const tokens = Math.min(rate.burst, last.tokens + ((at - last.at) / SECOND) * rate.perSecond);
    buckets.delete(caller);
    buckets.set(caller, { tokens: tokens >= 1 ? tokens - 1 : tokens, at });
    if (buckets.size > REMEMBERED_CALLERS) {
      buckets.delete(buckets.keys().next().value ?? '');
    }
    return tokens >= 1;
  };
}
