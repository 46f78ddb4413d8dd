import fc from 'fast-check';
import { expect, test } from 'vitest';
import { textOf } from './input.ts';

test('UTF-8 with or without a mark and UTF-16 with one read alike', async () => {
  const lines = fc.array(fc.string({ unit: 'grapheme' }), { maxLength: 5 }).map((each) => `key: ${each.join('\n')}`);
  const encodings = fc.constantFrom(
    (text: string) => Buffer.from(text),
    (text: string) => Buffer.from(`\ufeff${text}`),
    (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le'),
    (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
  );
  await fc.assert(
    fc.asyncProperty(lines, encodings, fc.constantFrom('\n', '\r\n'), async (text, encode, end) => {
      expect(await textOf(encode(text.replaceAll('\n', end)), 'file')).toBe(text);
    }),
    { seed: 1 },
  );
});

test.each([
  [
    'one bad byte among good ones',
    Buffer.concat([Buffer.from('é'), Buffer.of(0xe9)]),
    'has bytes that are not valid UTF-8',
  ],
  ['UTF-16 that is cut short', Buffer.of(0xff, 0xfe, 0x61), 'has bytes that are not valid UTF-16LE'],
  ['UTF-16 without a mark', Buffer.from('key: 1', 'utf16le'), 'has zero bytes'],
])('%s is refused with the file and the cause', async (_, bytes, cause) => {
  await expect(textOf(bytes, 'a.yaml')).rejects.toThrow(`a.yaml ${cause}`);
});
