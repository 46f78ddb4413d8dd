import { expect, test } from 'vitest';
import { isLoggedSince } from './journal-time.ts';

const since = Date.parse('2026-03-04T10:00:01.500Z');

test.each([
  ['2026-03-04T10:00:01+0000 kubelet[7]: in the same second', true],
  ['2026-03-04T10:00:00.999999+0000 node1 kubelet[7]: just before', false],
  ['2026-03-04T05:00:02.000001-05:00 node1 kubelet[7]: as later releases of systemd write a zone', true],
  ['2026-03-04T11:00:00+0100 kubelet[7]: later only by its zone', false],
  ['      2027-01-01T00:00:00Z in a further line of a message', false],
  [JSON.stringify({ __REALTIME_TIMESTAMP: `${since}000` }), true],
  [JSON.stringify({ __REALTIME_TIMESTAMP: `${since - 1000}000` }), false],
])('%s', (line, expected) => {
  expect(isLoggedSince(line, since)).toBe(expected);
});
