import { expect, test } from 'vitest';
import { whomToAsk } from './pace.ts';

test('of 1,000 nodes, 300 of them in trouble, at most 33 are asked in a second, and all within a minute', () => {
  const nodes = Array.from({ length: 1000 }, (_, index) => {
    return {
      name: `${index}`,
      role: index < 3 ? 'server' : 'worker',
      stirring: index >= 700,
      askedAt: undefined as number | undefined,
    };
  });
  for (let now = 0; now <= 120_000; now += 1000) {
    const asked = whomToAsk(nodes, now);
    expect(asked.length).toBeLessThanOrEqual(33);
    for (const node of asked) {
      node.askedAt = now;
    }
  }
  expect(nodes.filter(({ role, askedAt = 0 }) => askedAt < (role === 'server' ? 118_000 : 60_000))).toEqual([]);
});
