import { expect, test } from 'vitest';
import { printable } from './text.ts';

test('outside text cannot drive a terminal', () => {
  expect(printable('a\x1b[2J\r\u009b\n')).toBe('a\\x1b[2J\\x0d\\x9b\n');
});
