import fc from 'fast-check';
import { expect, test } from 'vitest';
import { keyGroupOf } from '../../base/x509/keys.ts';
import type { Member } from '../../runtime/members.ts';
import { type Listing, listingIn } from '../../runtime/roster.ts';
import { reviewRoster } from './roster-review.ts';

const worker: Member = { name: 'worker1', role: 'worker', address: '10.0.0.1', generation: 5, publicKey: 'AAAA' };
const NOTHING = { listed: [], lacking: [], ahead: [], struck: [], unknown: [] };
const NONE = new Set<string>();

function entry(changes: Record<string, string> = {}): Listing[] {
  const metadata = { name: 'node.worker1', labels: { 'holdfast.dev/roster': 'member' } };
  const data = {
    format: '1',
    name: 'worker1',
    role: 'worker',
    address: '10.0.0.1',
    generation: '5',
    publicKey: 'AAAA',
  };
  return [listingIn({ metadata, data: { ...data, ...changes } }) ?? []].flat();
}

test.each([
  ['is missing', []],
  ['has no valid address', entry({ address: 'oops' })],
  ['names another node', entry({ name: 'worker2' })],
  ['makes a worker a server', entry({ role: 'server' })],
  ['has a slip in its key', entry({ publicKey: 'AAAB' })],
])('a member whose entry %s is kept, and is to be put back', (_, listings) => {
  expect(reviewRoster([worker], listings, NONE)).toEqual({ ...NOTHING, lacking: [worker] });
});

test('a successor takes the name, even on a server that never heard of the revocation', () => {
  const { listed, lacking } = reviewRoster([worker], entry({ publicKey: 'BBBB', generation: '6' }), NONE);
  expect({ listed, lacking }).toEqual({ listed: [{ ...worker, publicKey: 'BBBB', generation: 6 }], lacking: [] });
});

test("a later release's entry is left alone, and one that nobody can stand in for is named", () => {
  const later = entry({ format: '2', role: 'arbiter' });
  expect(reviewRoster([worker], later, NONE)).toEqual({ ...NOTHING, ahead: [worker] });
  expect(reviewRoster([], later, NONE)).toEqual({ ...NOTHING, unknown: ['worker1'] });
});

test('a revoked key is never kept, and any other member goes only for a successor', () => {
  const keys = ['AAAA', 'BBBB', 'CCCC'];
  const member = fc.record({
    name: fc.constantFrom('a', 'b', 'c'),
    role: fc.constantFrom('server' as const, 'worker' as const),
    address: fc.constant('10.0.0.1'),
    generation: fc.nat(2),
    publicKey: fc.constantFrom(...keys),
  });
  const members = fc.uniqueArray(member, { selector: ({ name }) => name, maxLength: 3 });
  const holds = fc.property(members, members, fc.subarray(keys), (book, roster, revoked) => {
    const listings = roster.map((each): Listing => ({ is: 'member', name: each.name, member: each }));
    const { listed, lacking, struck } = reviewRoster(book, listings, new Set(revoked.map(keyGroupOf)));
    const kept = [...listed, ...lacking];
    expect(kept.filter(({ publicKey }) => revoked.includes(publicKey))).toEqual([]);
    expect(struck).toEqual(roster.filter(({ publicKey }) => revoked.includes(publicKey)));
    for (const { name, publicKey, role, generation } of book.filter((each) => !revoked.includes(each.publicKey))) {
      const [now, ...more] = kept.filter((each) => each.name === name);
      expect(more).toEqual([]);
      expect(now?.publicKey === publicKey ? now.role === role : (now?.generation ?? -1) > generation).toBe(true);
    }
  });
  fc.assert(holds, { seed: 4, numRuns: 300 });
});
