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

function fetchDespite(step, error, seconds, tell = () => {}) {
  clock.now = 0;
  const programs = { checkSkew: async () => {}, prepare: async () => {} };
  programs[step] = () => (clock.now < seconds * 1000 ? Promise.reject(error) : Promise.resolve());
  const intent = { versions: {}, order: { healthTimeoutSeconds: 120 } };
  return fetchPrograms(programs, intent, new AbortController().signal, tell);
}

it.each(PASSING)('outlasts a passing fault of %s, and says so: %s', async (step, error) => {
  const tell = vi.fn();
  await fetchDespite(step, error, 100, tell);
  expect(clock.now).toBeGreaterThanOrEqual(100_000);
  expect(tell).toHaveBeenLastCalledWith(expect.stringContaining(error.message));
});

it.each(PASSING)('gives up on %s after the health time-out: %s', async (step, error) => {
  await expect(fetchDespite(step, error, 1000)).rejects.toBe(error);
  expect(clock.now).toBe(120_000);
});

it('refuses at once what no wait can mend', async () => {
  await expect(fetchDespite('checkSkew', new Failure('too far apart'), 1)).rejects.toThrow('too far apart');
  expect(clock.now).toBe(0);
});
