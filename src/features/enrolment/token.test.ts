import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BadInput } from '../../base/errors.ts';
import { formatToken, parseToken } from './token.ts';

const hex = (bytes: number) =>
  fc.uint8Array({ minLength: bytes, maxLength: bytes }).map((array) => Buffer.from(array).toString('hex'));
const tokens = fc.record(
  {
    role: fc.constantFrom('worker', 'server'),
    id: hex(3),
    secret: hex(16),
    pin: hex(32),
    addresses: fc.array(fc.oneof(fc.ipV4(), fc.constant('fd00::1'), fc.constant('a.example.org')), {
      minLength: 1,
      maxLength: 7,
    }),
  },
  { noNullPrototype: true },
);

test('a token reads back as it was made, however it is pasted', () => {
  const pastings = fc.constantFrom<(text: string) => string>(
    (text) => text,
    (text) => `  ${text}\r\n`,
    (text) => `"${text}"`,
    (text) => text.replace(/.{40}/g, '$&\n'),
    (text) => text.replace(/.{40}/g, '$&\\\n  '),
    (text) => `# for the new rack\nsudo holdfast join ${text}\n`,
  );
  fc.assert(
    fc.property(tokens, pastings, (token, paste) => {
      expect(parseToken(paste(formatToken(token)))).toEqual(token);
    }),
    { seed: 1 },
  );
});

test('a token cut anywhere after its prefix is called cut off', () => {
  fc.assert(
    fc.property(tokens, fc.nat(), (token, cut) => {
      const text = formatToken(token);
      expect(() => parseToken(text.slice(0, 3 + (cut % (text.length - 3))))).toThrow('the token is cut off');
    }),
    { seed: 2 },
  );
});

test('one wrong character is always noticed', () => {
  fc.assert(
    fc.property(tokens, fc.nat(), (token, where) => {
      const text = formatToken(token);
      const at = where % text.length;
      expect(() => parseToken(`${text.slice(0, at)}${text[at] === 'a' ? 'b' : 'a'}${text.slice(at + 1)}`)).toThrow(
        BadInput,
      );
    }),
    { seed: 3 },
  );
});

test('other text is refused by kind', () => {
  expect(() => parseToken('abcdef.0123456789abcdef')).toThrow('not a holdfast join token');
  expect(() => parseToken('hf2.abc.12345678')).toThrow('made by a later holdfast');
  expect(() => parseToken('hf1.'.padEnd(5000, 'a'))).toThrow('longer than the limit');
});
