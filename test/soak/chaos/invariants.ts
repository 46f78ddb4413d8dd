// What must hold at every moment of the soak. Each judge gives the breaches in words, and none if all is well.
import { someOf } from '../../../src/base/text.ts';
import { SECOND } from '../../../src/base/time.ts';

/** `stored` must have been read after every one of `acknowledged` was answered. */
export function lostWrites(place: string, acknowledged: Iterable<string>, stored: Iterable<string>): string[] {
  const present = new Set(stored);
  const lost = [...acknowledged].filter((write) => !present.has(write));
  return lost.length > 0 ? [`acknowledged writes were lost ${place}: ${someOf(lost)}`] : [];
}

/** etcd's hash of the history from `compacted` to the revision `at`. */
export interface Hash {
  readonly member: string;
  readonly at: number;
  readonly compacted: number;
  readonly value: number;
}

export function comparable(hashes: readonly Hash[], one: Hash): Hash[] {
  return hashes.filter(({ at, compacted }) => at === one.at && compacted === one.compacted);
}

export function disagreements(hashes: readonly Hash[], one: Hash): string[] {
  return comparable(hashes, one)
    .filter(({ value }) => value !== one.value)
    .map(({ member }) => `the data of ${one.member} and ${member} differ at revision ${one.at}`);
}

/** A stranger signs the store's ledger with this if it gets in directly, and with VISIT if it goes by the front. */
export const INTRUSION = 'intrusion';
export const VISIT = 'visit';

export function intrusions(ledger: readonly string[]): string[] {
  const found = ledger.filter((entry) => entry.startsWith(INTRUSION));
  return found.length > 0 ? [`a forbidden connection succeeded: ${someOf(found)}`] : [];
}

export interface Disruption {
  readonly node: string;
  readonly how: 'cordoned' | 'restarting';
}

/** The soak leaves `maxUnavailable` at 1, so this is one node of the whole cluster. */
export function tooManyDisrupted(disrupted: readonly Disruption[]): string[] {
  const nodes = new Set(disrupted.map(({ node }) => node));
  const told = disrupted.map(({ node, how }) => `${node} is ${how}`).join(', ');
  return nodes.size > 1 ? [`several nodes are disrupted on purpose: ${told}`] : [];
}

/** What `status` said at a moment, and which of the probes that it answers for failed then. */
export interface Claim {
  readonly at: number;
  readonly healthy: boolean;
  readonly failing: readonly string[];
}

/** Between two looks at a node, at the usual pace. */
export const LOOK_PAUSE: number = 1.5 * SECOND;
export const LONGEST_UNTRUTH: number = 30 * SECOND;
/** Nothing is known of a longer gap between two looks. */
export const STALE: number = 10 * SECOND;

/** For how long, up to the last claim, `status` has said healthy at every look while some probe failed. */
export function untrueFor(claims: readonly Claim[]): number {
  const isUntrue = ({ healthy, failing }: Claim): boolean => healthy && failing.length > 0;
  const first = claims.findLastIndex((claim, index) => {
    const before = claims[index - 1];
    return !isUntrue(claim) || !before || !isUntrue(before) || claim.at - before.at > STALE;
  });
  return (claims.at(-1)?.at ?? 0) - (claims[first]?.at ?? 0);
}

export function untruths(whose: string, claims: readonly Claim[]): string[] {
  return untrueFor(claims) > LONGEST_UNTRUTH
    ? [`the status of ${whose} said healthy for over 30 s while this failed: ${claims.at(-1)?.failing.join(', ')}`]
    : [];
}

export type Trend = 'level' | 'grows' | 'too short';

/** Compares the medians of a series' last two thirds. The first is left to warming up. */
export function trendOf(series: readonly number[], slack: number): Trend {
  const third = Math.floor(series.length / 3);
  if (third < 3) {
    return 'too short';
  }
  return median(series.slice(-third)) - median(series.slice(-2 * third, -third)) > slack ? 'grows' : 'level';
}

export function median(series: readonly number[]): number {
  return series.toSorted((a, b) => a - b)[Math.floor(series.length / 2)] ?? Number.NaN;
}
