import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { SECOND } from '../../base/time.ts';
import { Samples } from './samples.ts';
import type { Sample } from './usage.ts';

const sample: Sample = { node: undefined, pods: new Map([['known', []]]) };
const after = (time: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, time));
const nodes = (count: number): Map<string, string[]> =>
  new Map(Array.from({ length: count }, (_, index) => [`n${index}`, []]));

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

test('a kubelet is asked again after ten seconds, or after one for a pod that it did not list', async () => {
  const read = vi.fn(async () => sample);
  const samples = new Samples(read);
  const readsAfter = async (time: number, pod: string): Promise<number> => {
    await vi.advanceTimersByTimeAsync(time);
    await samples.of(new Map([['a', [pod]]]));
    return read.mock.calls.length;
  };
  expect(await readsAfter(0, 'known')).toBe(1);
  expect(await readsAfter(500, 'new')).toBe(1);
  expect(await readsAfter(5 * SECOND, 'known')).toBe(1);
  expect(await readsAfter(0, 'new')).toBe(2);
  expect(await readsAfter(9 * SECOND, 'known')).toBe(2);
  expect(await readsAfter(2 * SECOND, 'known')).toBe(3);
});

test('two questions about a thousand nodes ask each once, 32 at a time', async () => {
  let [reads, open, most] = [0, 0, 0];
  const samples = new Samples(async () => {
    reads++;
    most = Math.max(most, ++open);
    await after(50);
    open--;
    return sample;
  });
  const answers = Promise.all([samples.of(nodes(1000)), samples.of(nodes(1000))]);
  await vi.advanceTimersByTimeAsync(2 * SECOND);
  expect((await answers).map((answer) => [...answer.values()].filter(Boolean).length)).toEqual([1000, 1000]);
  expect({ reads, most }).toEqual({ reads: 1000, most: 32 });
});

test('dead kubelets bound the wait, and are not asked again at once', async () => {
  const read = vi.fn(() => after(5 * SECOND).then((): Promise<Sample> => Promise.reject(new Error('no answer'))));
  const samples = new Samples(read);
  const answer = samples.of(nodes(1000));
  await vi.advanceTimersByTimeAsync(25 * SECOND);
  expect([...(await answer).values()]).toEqual(Array(1000).fill(undefined));
  read.mockClear();
  await samples.of(new Map([['n159', ['pod']]]));
  expect(read).not.toHaveBeenCalled();
});
