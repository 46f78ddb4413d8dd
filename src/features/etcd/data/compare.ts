import { hexId } from '../../../base/clients/etcd.ts';
import { quorumOf } from '../members/quorum.ts';
import type { Sample } from './sample.ts';

/** A server, as one that compares the members sees it. */
export interface Witness {
  readonly name: string;
  sample(hashAt?: number): Promise<Sample>;
}

export interface Reading extends Sample {
  readonly name: string;
  /** A revision that it gave before the others were asked for their `revision`. */
  readonly earlier: number;
}

/**
 * How two members differ, if they do. A member that lags makes its read wait, so in a sound cluster no read gives a
 * lower revision than one that ended before it began, whatever the load.
 */
function differenceBetween(one: Reading, other: Reading): string | undefined {
  const both = (first: string | number, second: string | number): string =>
    `${first} on ${one.name} and ${second} on ${other.name}`;
  if (one.clusterId !== other.clusterId) {
    return `the cluster id is ${both(hexId(one.clusterId), hexId(other.clusterId))}`;
  }
  if (one.earlier > other.revision || other.earlier > one.revision) {
    return `with every write applied, the revision is ${both(one.revision, other.revision)}`;
  }
  if (one.hash && other.hash && areComparable(one, other) && one.hash.value !== other.hash.value) {
    return `the hash at revision ${one.hash.at} is ${both(one.hash.value, other.hash.value)}`;
  }
  return undefined;
}

/** A compaction may fall between two hashes, and etcd does not promise the same hash from two releases. */
function areComparable({ hash, version }: Reading, other: Reading): boolean {
  const sameSpan = hash !== undefined && hash.at === other.hash?.at && hash.compacted === other.hash.compacted;
  return sameSpan && version === other.version;
}

function provenEqual(one: Reading, other: Reading): boolean {
  return areComparable(one, other) && differenceBetween(one, other) === undefined;
}

export type Comparison =
  | { readonly kind: 'alike' }
  /** Most of the voters are proven equal, and `odd` differ from them. */
  | { readonly kind: 'outvoted'; readonly odd: readonly string[]; readonly evidence: string }
  /** Some differ, and nothing says which are right. */
  | { readonly kind: 'split'; readonly evidence: string };

export function judgeReadings(readings: readonly Reading[], voters: number): Comparison {
  const differencesFrom = (anchor: Reading): { name: string; evidence: string }[] =>
    readings.flatMap((other) => {
      const evidence = other === anchor ? undefined : differenceBetween(other, anchor);
      return evidence ? [{ name: other.name, evidence }] : [];
    });
  const anchor = readings.find(
    (one) => readings.filter((other) => other === one || provenEqual(one, other)).length >= quorumOf(voters),
  );
  const odd = anchor ? differencesFrom(anchor) : [];
  if (odd.length > 0) {
    const evidence = odd.map((each) => each.evidence).join('; ');
    return { kind: 'outvoted', odd: odd.map(({ name }) => name), evidence };
  }
  const [first] = readings.flatMap(differencesFrom);
  return first ? { kind: 'split', evidence: first.evidence } : { kind: 'alike' };
}

/** A server that differed is cleared only by being proven equal to this one. */
export function stillSuspect(suspects: readonly string[], own: string, readings: readonly Reading[]): string[] {
  const ours = readings.find(({ name }) => name === own);
  const equal = readings.filter((other) => ours && provenEqual(ours, other));
  return suspects.filter((suspect) => !equal.some(({ name }) => name === suspect));
}

/** Asks all twice, the second time for a hash at one revision. Those that do not answer are left out. */
export async function readAll(witnesses: readonly Witness[]): Promise<Reading[]> {
  const first = await Promise.all(witnesses.map((witness) => witness.sample().catch(() => undefined)));
  const revisions = first.flatMap((sample) => sample?.revision ?? []).sort((one, other) => one - other);
  // If most members are sound, the middle one is.
  const at = revisions[Math.floor((revisions.length - 1) / 2)];
  const readings = witnesses.map(async (witness, index): Promise<Reading[]> => {
    const earlier = first[index]?.revision;
    const sample = earlier === undefined ? undefined : await witness.sample(at).catch(() => undefined);
    return sample && earlier !== undefined ? [{ ...sample, name: witness.name, earlier }] : [];
  });
  return (await Promise.all(readings)).flat();
}

/** The routine check, which costs one call to one other server. */
export async function matchesNeighbour(own: Witness, neighbour: Witness): Promise<boolean> {
  const { revision } = await own.sample();
  const theirs = await neighbour.sample(revision);
  const ours = await own.sample(revision);
  return provenEqual(
    { ...ours, name: own.name, earlier: revision },
    { ...theirs, name: neighbour.name, earlier: theirs.revision },
  );
}
