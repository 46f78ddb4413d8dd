import { SECOND } from '../../base/time.ts';

/** Best first: the order in which a new connection tries servers. */
export const CONDITIONS = ['ready', 'unknown', 'unready', 'stopping', 'unreachable'] as const;

/** An `unready` server still answers, as during an etcd election. An `unreachable` one is dead, frozen or cut off. */
export type Condition = (typeof CONDITIONS)[number];

export interface Outcome {
  readonly condition: Exclude<Condition, 'unknown'>;
  readonly reason?: string;
}

/** What the probes of one server have shown. Times are monotonic. */
export interface Health {
  readonly condition: Condition;
  readonly reason: string | undefined;
  /** When this condition was first seen. */
  readonly since: number;
  /** When the latest finished probe began. */
  readonly probedAt: number;
  /** When the present unbroken run of answers began, whatever they said. */
  readonly answeringSince: number | undefined;
  /** When the server announced that it is stopping, until it is back. */
  readonly stoppingSince: number | undefined;
  /** Set while the server owes the answer to a read. `overtakenAt` is when another server first served its own. */
  readonly owedRead: { readonly overtakenAt: number | undefined } | undefined;
}

export const UNPROBED: Health = {
  condition: 'unknown',
  reason: undefined,
  since: 0,
  probedAt: 0,
  answeringSince: undefined,
  stoppingSince: undefined,
  owedRead: undefined,
};

/** Servers come back from an etcd election up to 2 s apart, since each caches its last check of etcd. */
export const UNREADY_GRACE: number = 3 * SECOND;
/** When an election ends, every sound member of etcd serves the reads that it held within 500 ms of the first. */
export const READ_GRACE: number = SECOND;
/** How long a stopping server has to finish its requests and send its clients away by itself. */
export const DRAIN_LIMIT: number = 15 * SECOND;

export function observe(before: Health, outcome: Outcome, startedAt: number, now: number): Health {
  const { condition, reason } = outcome;
  const stoppingSince = condition === 'stopping' ? (before.stoppingSince ?? now) : before.stoppingSince;
  return {
    condition,
    reason,
    since: condition === before.condition ? before.since : now,
    probedAt: startedAt,
    answeringSince: condition === 'unreachable' ? undefined : (before.answeringSince ?? now),
    stoppingSince: condition === 'ready' || condition === 'unready' ? undefined : stoppingSince,
    owedRead: before.owedRead,
  };
}

/** Another server has served a read. */
export function overtake(health: Health, now: number): Health {
  return health.owedRead ? { ...health, owedRead: { overtakenAt: health.owedRead.overtakenAt ?? now } } : health;
}

/**
 * Whether to close a server's connections. That only helps when the fault is this server's own, so it takes a
 * witness: another server that is ready now and was fine while this one failed. An answer to /readyz can be 3 s out
 * of date, so a read, which cannot, settles the question sooner.
 */
export function shouldEvict(health: Health, others: readonly Health[], now: number): boolean {
  if (health.condition === 'ready' || health.condition === 'unknown') {
    return false;
  }
  const witnesses = others.filter((other) => other.condition === 'ready' && other.probedAt >= health.since);
  if (health.stoppingSince !== undefined) {
    return witnesses.length > 0 && now - health.stoppingSince >= DRAIN_LIMIT;
  }
  if (health.condition === 'unreachable') {
    // Clients would be sent to a server that may be about to fail too, but they cannot wait long to find out.
    const proven = witnesses.filter((witness) => !witness.owedRead || now - health.since >= UNREADY_GRACE);
    // When this node's own network returns, one server is always heard a moment before the others.
    return proven.some((witness) => (witness.answeringSince ?? now) <= health.probedAt);
  }
  const overtakenAt = health.owedRead?.overtakenAt ?? now;
  if (now - overtakenAt >= READ_GRACE && witnesses.some((witness) => !witness.owedRead)) {
    return true;
  }
  return witnesses.some(
    (witness) => Math.min(health.probedAt, witness.probedAt) - Math.max(health.since, witness.since) >= UNREADY_GRACE,
  );
}

export interface Candidate {
  readonly health: Health;
  readonly load: number;
}

/** The healthiest server, and among equals the least loaded. Chance breaks ties, so that nodes choose differently. */
export function choose<T extends Candidate>(candidates: readonly T[], random: number = Math.random()): T | undefined {
  const rank = ({ health }: T): number => CONDITIONS.indexOf(health.condition) + (isOvertaken(health) ? 0.5 : 0);
  const bestRank = Math.min(...candidates.map(rank));
  const healthiest = candidates.filter((candidate) => rank(candidate) === bestRank);
  const leastLoad = Math.min(...healthiest.map((candidate) => candidate.load));
  const best = healthiest.filter((candidate) => candidate.load === leastLoad);
  return best[Math.floor(random * best.length)];
}

function isOvertaken({ owedRead }: Health): boolean {
  return owedRead?.overtakenAt !== undefined;
}

/** Quick while a node waits for its first server; slower in a long outage, when every node is asking. */
export function probePause(withoutReadyServerFor: number | undefined): number {
  if (withoutReadyServerFor === undefined) {
    return SECOND;
  }
  return withoutReadyServerFor < 30 * SECOND ? 100 : 500;
}

/** Reads an answer to /readyz, whose body has a line such as "[-]etcd failed: reason withheld" for each failed check. */
export function readAnswer(status: number, body: string): Outcome {
  if (status === 200) {
    return { condition: 'ready' };
  }
  const failed = [...body.matchAll(/^\[-\](\S+) failed/gm)].map(([, name]) => name);
  if (failed.includes('shutdown')) {
    return { condition: 'stopping', reason: 'it is shutting down' };
  }
  const reason = failed.length > 0 ? `failed checks: ${failed.slice(0, 4).join(', ')}` : `/readyz answered ${status}`;
  return { condition: 'unready', reason };
}
