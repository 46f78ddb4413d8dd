import fc from 'fast-check';
import { expect, test } from 'vitest';
import { objectionToRemoving, type Voter } from './quorum.ts';

/** A capital letter is a healthy server. */
function voters(letters: string): Voter[] {
  return [...letters].map((letter) => ({ name: letter.toLowerCase(), healthy: letter < 'a' }));
}

test.each(['ABC', 'aBC', 'AB', 'ABCD', 'ABCd', 'abCDE'])('"a" may leave %s', (cluster) => {
  expect(objectionToRemoving('a', voters(cluster))).toBeUndefined();
});

test.each([
  ['A', 'the only server'],
  ['ABc', 'would lose its quorum'],
  ['aB', 'has no quorum'],
  ['abC', 'has no quorum'],
  ['ABCde', 'would lose its quorum'],
])('"a" may not leave %s', (cluster, reason) => {
  expect(objectionToRemoving('a', voters(cluster))?.reason).toContain(reason);
});

test('after any allowed removal most of the remaining servers are healthy', () => {
  const property = fc.property(fc.array(fc.boolean(), { minLength: 1, maxLength: 7 }), (states) => {
    const cluster = states.map((healthy, index) => ({ name: String(index), healthy }));
    const remaining = states.slice(1);
    return objectionToRemoving('0', cluster) !== undefined || remaining.filter(Boolean).length * 2 > remaining.length;
  });
  fc.assert(property, { seed: 5 });
});
