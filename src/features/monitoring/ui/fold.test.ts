import { expect, test } from 'vitest';
import { fold } from './fold.ts';

function folded(...events: [minute: number, node: string, message: string][]): unknown[] {
  const all = events.map(([minute, node, message]) => {
    return { time: new Date(minute * 60_000).toISOString(), node, component: 'etcd', action: '', message };
  });
  return fold(all, 10).map(({ message, counts }) => [message, Object.fromEntries(counts)]);
}

test('repeats fold into the newest, across other events and other nodes', () => {
  expect(
    folded(
      [1, 'a', 'exited with code 1, 2s before'],
      [2, 'a', 'restarted'],
      [3.9, 'b', 'exited with code 1, 1m5s before (2 exits in a row)'],
      [4, 'a', 'exited with code 1, 2m before (3 exits in a row)'],
    ),
  ).toEqual([
    ['exited with code 1, 2m before (3 exits in a row)', { a: 2, b: 1 }],
    ['restarted', { a: 1 }],
  ]);
});

test('another name, another exit code, a long quiet or another node at another time is news', () => {
  expect(
    folded([1, 'a', 'lost worker1'], [2, 'a', 'lost worker2'], [3, 'a', 'code 1'], [4, 'a', 'code 2']),
  ).toHaveLength(4);
  expect(folded([1, 'a', 'started'], [3, 'b', 'started'])).toHaveLength(2);
  expect(folded([1, 'a', 'code 1'], [20, 'a', 'code 1'])).toHaveLength(2);
});
