import { SECOND } from '../../../base/time.ts';

export interface Candidate {
  readonly name: string;
  readonly role: string;
  /** Undefined before the first time. */
  readonly askedAt: number | undefined;
  /** Gossip, the API or its own last answer says that something is going on. */
  readonly stirring: boolean;
}

/** A round is a second. Each kind of worker has its own share of it, so that neither starves the other. */
const WORKERS_A_ROUND = { stirring: 10, calm: 20 };
const REST = 1.5 * SECOND;

/** Whom to ask in this round: every server that is due, and the workers that have waited longest. */
export function whomToAsk<T extends Candidate>(candidates: readonly T[], now: number): T[] {
  const never = -Number.MAX_SAFE_INTEGER;
  const due = candidates
    .filter(({ askedAt = never }) => now - askedAt >= REST)
    .sort((one, other) => (one.askedAt ?? never) - (other.askedAt ?? never));
  const workers = due.filter(({ role }) => role !== 'server');
  return [
    ...due.filter(({ role }) => role === 'server'),
    ...workers.filter(({ stirring }) => stirring).slice(0, WORKERS_A_ROUND.stirring),
    ...workers.filter(({ stirring }) => !stirring).slice(0, WORKERS_A_ROUND.calm),
  ];
}

/** Between two runs of validate's trials. They come sooner while their last outcome is bad or out of date. */
export function trialPause(nodes: number, inDoubt: boolean): number {
  const usual = Math.max(30 * SECOND, nodes * 300);
  return inDoubt ? usual / 6 : usual;
}
