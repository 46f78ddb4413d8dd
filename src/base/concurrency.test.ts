import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mapAtMost } from './concurrency.ts';

test('results keep their order, and no more than the limit are under way', async () => {
  const delays = fc.array(fc.nat(5), { maxLength: 30 });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 8 }), delays, async (limit, items) => {
    let underWay = 0;
    let most = 0;
    const results = await mapAtMost(limit, items, async (turns) => {
      most = Math.max(most, ++underWay);
      for (let turn = 0; turn <= turns; turn++) {
        await Promise.resolve();
      }
      underWay--;
      return turns * 2;
    });
    expect(results).toEqual(items.map((turns) => turns * 2));
    expect(most).toBe(Math.min(limit, items.length));
  });
  await fc.assert(property, { seed: 1 });
});

test('after a failure the rest of the queue is left alone', async () => {
  const started: number[] = [];
  const work = async (item: number): Promise<void> => {
    started.push(item);
    if (item === 1) {
      throw new Error('the first fails');
    }
    await new Promise(setImmediate);
  };
  await expect(mapAtMost(2, [1, 2, 3, 4], work)).rejects.toThrow('the first fails');
  await new Promise(setImmediate);
  expect(started).toEqual([1, 2]);
});
