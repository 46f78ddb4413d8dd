import { isDeepStrictEqual } from 'node:util';
import { asStored, isRecord } from '../base/data.ts';

/** Each of these tells an entry of a list from the others. */
const IDENTIFYING = ['id', 'name', 'publicKey', 'signature', 'startedAt'];
/** An object in which one of these changes is another thing, of which the old one's fields say nothing. */
const DEFINING = [...IDENTIFYING, 'type', 'cluster', 'epoch', 'era', 'memberId', 'since'];

/**
 * `next`, with the fields that a later release left in a file. `found` is the file as it is, and `known` is what this
 * release's shape made of it. A field in `known` that `next` lacks was removed on purpose, and stays removed.
 */
export function withUnknownFields(next: unknown, found: unknown, known: unknown): unknown {
  if (Array.isArray(next) && Array.isArray(found) && Array.isArray(known) && found.length === known.length) {
    return listWithUnknownFields(next, found, known);
  }
  if (!isRecord(next) || !isRecord(found) || !isRecord(known) || !agreeOnIdentity(next, known)) {
    return next;
  }
  const own = Object.entries(next).map(([key, value]) => [key, withUnknownFields(value, found[key], known[key])]);
  const unknown = Object.entries(found).filter(([key]) => !Object.hasOwn(known, key) && !Object.hasOwn(next, key));
  return Object.fromEntries([...own, ...unknown]);
}

/** Entries move, so each is recognised by what identifies it or, if nothing does, by being unchanged. */
function listWithUnknownFields(next: unknown[], found: unknown[], known: unknown[]): unknown[] {
  const unmatched = new Map(asStored(known).entries());
  return next.map((entry) => {
    if (!isRecord(entry)) {
      return entry;
    }
    const isIdentified = IDENTIFYING.some((key) => entry[key] !== undefined);
    for (const [index, old] of unmatched) {
      if (isRecord(old) && (isIdentified ? agreeOnIdentity(entry, old) : isDeepStrictEqual(asStored(entry), old))) {
        unmatched.delete(index);
        return withUnknownFields(entry, found[index], known[index]);
      }
    }
    return entry;
  });
}

function agreeOnIdentity(one: Record<string, unknown>, other: Record<string, unknown>): boolean {
  return DEFINING.every((key) => typeof one[key] === 'object' || one[key] === other[key]);
}
