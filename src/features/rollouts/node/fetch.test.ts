import { expect, it, vi } from 'vitest';
import { Failure } from '../../../base/errors.ts';
import { Unavailable } from '../../../runtime/routes/call.ts';
import { fetchPrograms } from './fetch.ts';

const clock = vi.hoisted(() => ({ now: 0 }));
vi.mock('../../../base/time.ts', async (original) => ({
  ...(await original()),
  monotonic: () => clock.now,
  sleep: async (duration) => {
    clock.now += duration;
  },
}));

const full = Object.assign(new Error('write failed'), { code: 'ENOSPC' });
const PASSING = [
  ['prepare', full],
  ['prepare', new Failure('cannot download kubelet', { cause: full })],
  ['prepare', new Unavailable('cannot get holdfast from a server')],
  ['checkSkew', new Unavailable('cannot ask the API for its version')],
];

/** The fault begins at 0, when the fetching has already taken longer than the health time-out. */
function fetchDespite(step, error, seconds, watcher = {}) {
  clock.now = -600_000;
  const programs = { checkSkew: async () => {}, prepare: async () => {} };
  programs[step] = async () => {
    clock.now = Math.max(clock.now, 0);
    if (clock.now < seconds * 1000) {
      throw error;
    }
  };
  const intent = { versions: {}, order: { healthTimeoutSeconds: 120 } };
  const { signal } = new AbortController();
  return fetchPrograms(programs, intent, { signal, tell: () => {}, isWithdrawn: () => false, ...watcher });
}

it.each(PASSING)('outlasts a passing fault of %s, and says so: %s', async (step, error) => {
  const tell = vi.fn();
  expect(await fetchDespite(step, error, 100, { tell })).toBe(true);
  expect(clock.now).toBeGreaterThanOrEqual(100_000);
  expect(tell).toHaveBeenLastCalledWith(expect.stringContaining(error.message));
});

it.each(PASSING)('gives up on %s after the health time-out: %s', async (step, error) => {
  await expect(fetchDespite(step, error, 1000)).rejects.toBe(error);
  expect(clock.now).toBeGreaterThanOrEqual(120_000);
  expect(clock.now).toBeLessThan(136_000);
});

it('stops trying once the order is withdrawn', async () => {
  expect(await fetchDespite('prepare', full, 1000, { isWithdrawn: () => clock.now > 20_000 })).toBe(false);
  expect(clock.now).toBeLessThan(36_000);
});

it('refuses at once what no wait can mend', async () => {
  await expect(fetchDespite('checkSkew', new Failure('too far apart'), 1)).rejects.toThrow('too far apart');
  expect(clock.now).toBe(0);
});
