// A member leaves only when its key is revoked, or a successor has its name. An entry that is merely gone proves nothing.

import { keyGroupOf } from '../../base/x509/keys.ts';
import type { Member } from '../../runtime/members.ts';
import type { Listing } from '../../runtime/roster.ts';

export interface Review {
  /** The entries to believe. */
  readonly listed: readonly Member[];
  /** Members of the address book whose entries are missing or damaged. */
  readonly lacking: readonly Member[];
  /** Members of the address book whose entries a later release wrote. They are kept, and the entries left alone. */
  readonly ahead: readonly Member[];
  /** Entries whose keys are revoked. */
  readonly struck: readonly Member[];
  /** The names in entries that cannot be read, and that the address book cannot stand in for. */
  readonly unknown: readonly string[];
}

/** A key never changes its role. A successor's generation is the time of its join, so it is the higher. */
export function contradicts(listing: Listing | undefined, known: Member): boolean {
  if (listing?.is !== 'member') {
    return listing?.is !== 'of-a-later-release';
  }
  const { publicKey, role, generation } = listing.member;
  return publicKey === known.publicKey ? role !== known.role : generation <= known.generation;
}

export function reviewRoster(
  book: readonly Member[],
  listings: readonly Listing[],
  revoked: ReadonlySet<string>,
): Review {
  const isRevoked = ({ publicKey }: Member): boolean => revoked.size > 0 && revoked.has(keyGroupOf(publicKey));
  const entries = new Map(listings.filter(({ is }) => is !== 'revoked').map((listing) => [listing.name, listing]));
  const written = listings.flatMap((listing) => (listing.is === 'member' ? [listing.member] : []));
  const struck = written.filter(isRevoked);
  for (const { name } of struck) {
    entries.delete(name);
  }
  const known = book.filter((member) => !isRevoked(member));
  const lacking = known.filter((member) => contradicts(entries.get(member.name), member));
  const ahead = known.filter(({ name }) => entries.get(name)?.is === 'of-a-later-release');
  for (const { name } of [...lacking, ...ahead]) {
    entries.delete(name);
  }
  return {
    listed: written.filter(({ name }) => entries.has(name)),
    lacking,
    ahead,
    struck,
    unknown: [...entries.values()].filter(({ is }) => is !== 'member').map(({ name }) => name),
  };
}
