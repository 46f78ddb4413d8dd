import { expect, test } from 'vitest';
import { rateLimiter } from './rate-limit.ts';

test('a caller gets its burst, then its rate, and costs no other caller anything', () => {
  let now = 0;
  const admit = rateLimiter({ perSecond: 2, burst: 3 }, () => now);
  const admitted = (caller: string): number => Array.from({ length: 10 }, () => admit(caller)).filter(Boolean).length;
  expect(admitted('a')).toBe(3);
  expect(admitted('b')).toBe(3);
  now += 1000;
  expect(admitted('a')).toBe(2);
  now += 60_000;
  expect(admitted('a')).toBe(3);
});
