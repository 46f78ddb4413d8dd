import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decrypt, HEADER_SIZE } from './cipher.ts';
import { passphraseOf } from './passphrase.ts';

/** A passphrase file in hex, and what release 0.1 on Node 20.20 made of "data" with it, less the first line. */
const LOCKED_BY_FIRST_RELEASE = [
  [
    'UTF-8 with a line end',
    '20736573616d650d0a',
    'kHnJoicQO5g++SNyFm70cTNFMM+HgSEiNvu6VRQ8s6naUOEhEDIzr4AgcK5WDFH5BhY9cg==',
  ],
  [
    'UTF-8 with two marks',
    'efbbbfefbbbf73c3a973616d650a',
    'DIVpHIN/N5Wa8AK3F/4q0HqagTXeddZgnZfc431+Vjux/Q33sySux87zM+3w+RDsA1ev7A==',
  ],
  [
    'UTF-8 that is not normalised',
    '7365cc8173616d65',
    'xjuO5+AbmIYtAYUcXRREJALMy1bI3knIOx2Q/mJzex1q84oJSRcAUEUi2fd3Hc+Fe508bA==',
  ],
  [
    'several lines, in Unicode space',
    'c2a0610d0d0a620d63e28083',
    'hIDogjk3NDHZTJbr3cK3DhaGy4EESPjXOpbSpZl32UWbuBzHIzpQyXyZ+qP50CXFjYxZQg==',
  ],
  [
    'UTF-16LE with a mark',
    'fffe7300e900730061006d0065000d000a00',
    'Azw30uvXuRWCbf1NJ1ohXPqcjEW6HExVm5xsOuHFb8wwO7qTDybqrWXDXBImP15SradoRw==',
  ],
  [
    'UTF-16BE with a mark',
    'feff007300e900730061006d0065000d000a',
    'LeugoozrA1gARgphSpGdUb37j3PG+J1fiXD5GFil33N1xCldHgNOHUBYpWefM7jQJaVN6A==',
  ],
  [
    'UTF-16LE without a mark',
    '73006500730061006d0065000a00',
    'QFF6cxbmuzJmmW6QPxkNN8vHvVbPb8UVPoS060SCnOVnpuLdRGqbnBK4zrAs0C2EDT1ACw==',
  ],
  [
    'UTF-16BE without a mark',
    '0073006500730061006d0065000a',
    '7F2OnX9D0e4Uu8gQPbd1zfKgiG2meSipQ14o+BbkdVMudvKWGkutbDBCiz0eNCQ8ZzYgbQ==',
  ],
  [
    'windows-1252',
    '73e973616d6520809f0d0a',
    'CepWc7s+SW8ttnJ1RMphgvWXLlN9u9ur1KVpege850TaldVR/5I5YZGe2f84yZQoTYrirA==',
  ],
  [
    'a mark before bytes that are no UTF-16',
    'fffe610d62a00a',
    'bMG+mX615nVfEbFKerfixPTW7hKzvaOAvEVlaN8eqo60EIA5RNThIjPPcQjpPiXBuwcQXw==',
  ],
];

test.each(LOCKED_BY_FIRST_RELEASE)('what release 0.1 locked still opens: %s', async (_, file, locked) => {
  const bytes = Buffer.concat([Buffer.from('holdfast-encrypted-1\n'), Buffer.from(locked, 'base64')]);
  const body = Readable.from([bytes.subarray(HEADER_SIZE)]);
  expect(await text(decrypt(bytes.subarray(0, HEADER_SIZE), body, passphraseOf(Buffer.from(file, 'hex'))))).toBe(
    'data',
  );
});

test('a new backup is locked with the very bytes, less the space around them', () => {
  const holds = fc.property(fc.uint8Array(), fc.constantFrom('', '\n', ' \t\r\n'), (inner, space) => {
    const bytes = Buffer.from([0xfd, ...inner, 0xa0]);
    expect(passphraseOf(Buffer.concat([Buffer.from(space), bytes, Buffer.from(space)]))[0]).toEqual(bytes);
  });
  fc.assert(holds, { seed: 16 });
  const decomposed = Buffer.from('se\u0301same');
  expect(passphraseOf(decomposed)[0]).toEqual(decomposed);
});

test('plain text has one reading, so release 0.1 opens what is locked with it now', () => {
  expect(passphraseOf(Buffer.from('caf\u00e9 au lait\r\n'))).toEqual([Buffer.from('caf\u00e9 au lait')]);
});

test.each(['efbbbf73c3a90d0a', 'fffe7300e9000d000a00', 'feff007300e9'])(
  'the marked file %s equals a clean one',
  (file) => {
    expect(passphraseOf(Buffer.from(file, 'hex'))).toEqual([Buffer.from('sé')]);
  },
);
