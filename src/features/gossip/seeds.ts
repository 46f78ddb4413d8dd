import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { codeOf, messageOf } from '../../base/errors.ts';
import { backoffDelay, waitFor } from '../../base/retry.ts';
import { loop, type Source, type Task } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND, untilBeat, withDeadline } from '../../base/time.ts';
import type { GossipMember } from './member.ts';
import { canonicalHost, type Endpoint, formatEndpoint } from './wire/endpoint.ts';

export interface SeedOptions {
  /** Addresses and DNS names, the most promising first. */
  readonly seeds: () => readonly Endpoint[];
  /** When the seeds change. */
  readonly on?: readonly Source[];
  readonly onFailure: (seed: string, reason: string) => void;
}

interface Attempts {
  failures: number;
  /** Infinite while an attempt is under way, and for a seed that is retired. */
  nextAt: number;
}

const DIALS_AT_ONCE = 8;
const ADDRESSES_PER_NAME = 8;

async function resolve(seed: Endpoint, signal: AbortSignal): Promise<Endpoint[]> {
  if (isIP(seed.host)) {
    return [seed];
  }
  const deadline = { what: `looking up ${seed.host}`, timeout: 5 * SECOND, signal };
  const found = await withDeadline(deadline, () => lookup(seed.host, { all: true }));
  return found.slice(0, ADDRESSES_PER_NAME).map(({ address }) => ({ host: canonicalHost(address), port: seed.port }));
}

/**
 * Keeps dialling, with back-off, the seeds at which no living member is listed. With neither key nor label a seed is
 * retired once it has answered, since its address may later belong to another cluster.
 */
export function dialSeeds(member: GossipMember, options: SeedOptions): Task {
  const { view } = member.swim;
  let attempts = new Map<string, Attempts>();
  let dialling = 0;

  async function dial(seed: Endpoint, state: Attempts, signal: AbortSignal): Promise<void> {
    state.nextAt = Number.POSITIVE_INFINITY;
    dialling++;
    try {
      const strangers = (await resolve(seed, signal)).filter((endpoint) => !member.swim.knows(endpoint));
      if (strangers.length > 0) {
        await Promise.any(strangers.map((endpoint) => member.join(endpoint)));
        // State is exchanged over TCP, but nobody is listed without answering over UDP.
        const what = 'any member to answer over UDP, though TCP works,';
        await waitFor({ what, timeout: 3 * SECOND, signal }, async () => view.members.size > 0);
      }
      if (view.options.fenced || (strangers.length === 0 && view.members.size === 0)) {
        state.nextAt = nextAttempt(++state.failures);
      }
    } catch (error) {
      state.nextAt = nextAttempt(++state.failures);
      const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
      if (!signal.aborted) {
        options.onFailure(formatEndpoint(seed), codeOf(cause) === 'ENOTFOUND' ? 'no such host' : messageOf(cause));
      }
    } finally {
      dialling--;
    }
  }

  function nextAttempt(failures: number): number {
    return monotonic() + backoffDelay(failures, { first: 250, most: view.members.size === 0 ? 5 * SECOND : MINUTE });
  }

  return loop({ name: 'gossip seeds', interval: 2 * SECOND, on: options.on ?? [] }, async (signal) => {
    const listed = new Set([view.self, ...view.members.values()].map(({ endpoint }) => formatEndpoint(endpoint)));
    const previous = attempts;
    const due: { seed: Endpoint; state: Attempts }[] = [];
    attempts = new Map();
    for (const seed of options.seeds()) {
      const key = formatEndpoint(seed);
      if (attempts.has(key) || (listed.has(key) && view.options.fenced)) {
        continue;
      }
      const state = previous.get(key) ?? { failures: 0, nextAt: 0 };
      attempts.set(key, state);
      if (state.nextAt <= monotonic()) {
        due.push({ seed, state });
      }
    }
    // Those that have waited longest go first, so that dead seeds cannot starve the rest.
    due.sort((first, second) => first.state.nextAt - second.state.nextAt);
    for (const { seed, state } of due.slice(0, DIALS_AT_ONCE - dialling)) {
      void dial(seed, state, signal);
    }
    if (attempts.size === 0) {
      return untilBeat();
    }
    return view.members.size === 0 ? 500 : undefined;
  });
}
