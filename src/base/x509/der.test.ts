import { expect, test } from 'vitest';
import { contentOf, element, membersOf, objectId, sequence, TAG } from './der.ts';

test.each([
  [0, '0400'],
  [127, '047f'],
  [128, '048180'],
  [256, '04820100'],
  [65_536, '0483010000'],
])('%d bytes have the shortest header, and are found again', (size, header) => {
  const content = Buffer.alloc(size, 0x81);
  const encoded = element(TAG.octets, content);
  expect(encoded.subarray(0, encoded.length - size).toString('hex')).toBe(header);
  expect(membersOf(sequence(encoded, encoded)).map((member) => contentOf(member).equals(content))).toEqual([
    true,
    true,
  ]);
});

test('an object identifier is written in groups of seven bits', () => {
  expect(objectId('1.2.840.10045.4.3.2').toString('hex')).toBe('06082a8648ce3d040302');
});
