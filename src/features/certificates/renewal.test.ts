import { expect, test } from 'vitest';
import { DAY, HOUR } from '../../base/time.ts';
import { requirePlausibleClock } from './renewal.ts';
import { requireSameTime } from './signing.ts';

test('a server signs only with a clock that another server shares, or that nothing contradicts', () => {
  expect(() => requirePlausibleClock([], false)).not.toThrow();
  expect(() => requirePlausibleClock([400 * DAY, 1000], true)).not.toThrow();
  expect(() => requirePlausibleClock([400 * DAY, 400 * DAY], false)).toThrow(
    'clock is 400d ahead of the other servers',
  );
  expect(() => requirePlausibleClock([], true)).toThrow('clock is behind the day its certificates were signed');
});

test('a worker with a wrong clock is told so, and gets no certificate', () => {
  expect(() => requireSameTime('server1', { name: 'worker1', time: Date.now() - 3 * HOUR })).toThrow(
    'the clock of worker1 is 3h behind that of server1',
  );
});
