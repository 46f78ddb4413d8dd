import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { loop, runTasks, type Task, Trigger, untilAborted } from './tasks.ts';
import { BEAT, monotonic } from './time.ts';

/** Fake timers do not drive timers/promises. */
const sleep = (milliseconds: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, milliseconds));

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a burst of changes during a pass costs one more pass, and a quiet loop keeps to its interval', async () => {
  const changed = new Trigger();
  const stop = new AbortController();
  const pass = vi.fn(() => sleep(100));
  const running = loop({ name: 'test', interval: 1000, on: [changed] }, pass)(stop.signal);
  for (let count = 0; count < 50; count++) {
    changed.fire();
  }
  await vi.advanceTimersByTimeAsync(1100);
  expect(pass).toHaveBeenCalledTimes(2);
  await vi.advanceTimersByTimeAsync(400);
  expect(pass).toHaveBeenCalledTimes(3);
  stop.abort();
  await running;
  expect(vi.getTimerCount()).toBe(0);
});

test('loops that began at different times come to wake together, and no less often', async () => {
  const stop = new AbortController();
  const wakings: number[][] = [[], []];
  for (const times of wakings) {
    void loop({ name: 'test', interval: 2 * BEAT }, async () => void times.push(monotonic()))(stop.signal);
    await vi.advanceTimersByTimeAsync(700);
  }
  await vi.advanceTimersByTimeAsync(10 * BEAT);
  stop.abort();
  for (const times of wakings) {
    expect(times.length).toBeGreaterThan(5);
    expect(times.slice(1).filter((time) => Math.floor(time) % BEAT !== 0)).toEqual([]);
  }
});

test('a task that fails stops the others in reverse order, and its error is thrown', async () => {
  const stopped: string[] = [];
  const lasting =
    (name: string): Task =>
    async (signal) => {
      await untilAborted(signal);
      stopped.push(name);
    };
  const failing: Task = () => Promise.reject(new Error('broken'));
  const running = runTasks(new AbortController().signal, [lasting('first'), failing, lasting('last')]);
  await expect(running).rejects.toThrow('broken');
  expect(stopped).toEqual(['last', 'first']);
});
