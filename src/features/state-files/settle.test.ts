import { expect, test } from 'vitest';
import { maySettle } from './settle.ts';

const done = { version: '0.3.0', updating: false, settled: false };

test('a server settles only when every node has finished its update to the same version', () => {
  expect(maySettle('server', done, [done, done])).toBe(true);
  expect(maySettle('server', { ...done, updating: true }, [done])).toBe(false);
  for (const other of [undefined, { ...done, updating: true }, { ...done, version: '0.2.0' }]) {
    expect(maySettle('server', done, [done, other])).toBe(false);
  }
});

test('a worker settles only on the word of a server of its own version', () => {
  const settled = { ...done, settled: true };
  expect(maySettle('worker', done, [undefined, settled])).toBe(true);
  expect(maySettle('worker', done, [done])).toBe(false);
  expect(maySettle('worker', done, [{ ...settled, version: '0.2.0' }])).toBe(false);
  expect(maySettle('worker', { ...done, updating: true }, [settled])).toBe(false);
});
