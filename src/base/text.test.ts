import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeText, printable } from './text.ts';

test('a file reads the same however an editor saved it', () => {
  const lines = fc.array(fc.string({ unit: 'grapheme' }), { maxLength: 5 }).map((each) => `key: ${each.join('\n')}`);
  const encodings = fc.constantFrom(
    (text: string) => Buffer.from(text),
    (text: string) => Buffer.from(text, 'utf16le'),
    (text: string) => Buffer.from(text, 'utf16le').swap16(),
  );
  fc.assert(
    fc.property(
      lines,
      encodings,
      fc.constantFrom('', '\ufeff'),
      fc.constantFrom('\n', '\r\n'),
      (text, encode, mark, end) => {
        expect(decodeText(encode(mark + text.replaceAll('\n', end)), 'file')).toBe(text);
      },
    ),
    { seed: 1 },
  );
});

test('a binary file is refused, and outside text cannot drive a terminal', () => {
  expect(() => decodeText(Buffer.from([0x7f, 0x45, 0x4c, 0x46, 0, 0]), 'a.out')).toThrow('a.out is not a text file');
  expect(printable('a\x1b[2J\r\u009b\n')).toBe('a\\x1b[2J\\x0d\\x9b\n');
});
