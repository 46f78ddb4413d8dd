// The soak's judges must be able to fail, and its rounds to be played again.
import { expect, test } from 'vitest';
import * as judge from '../soak/chaos/invariants.ts';
import { ACTIVITIES, FAULTS, roleOf, roundOf, WITNESS } from '../soak/chaos/schedule.ts';

test('an acknowledged write must be stored, and another may be', () => {
  expect(judge.lostWrites('here', ['1', '3'], ['1', '2', '3'])).toEqual([]);
  expect(judge.lostWrites('here', ['1', '3'], ['1', '2'])).toEqual(['acknowledged writes were lost here: 3']);
});

test('hashes must agree where they cover the same history', () => {
  const one = { member: 'a', at: 100, compacted: 10, value: 7 };
  const differing = { ...one, member: 'c', value: 8 };
  const others = [
    { ...one, member: 'b' },
    { ...differing, at: 150 },
    { ...differing, compacted: 20 },
  ];
  expect(judge.disagreements(others, one)).toEqual([]);
  expect(judge.disagreements([...others, differing], one)).toEqual(['the data of a and c differ at revision 100']);
});

test('a stranger may visit, and may not intrude', () => {
  expect(judge.intrusions(['9-1', `${judge.VISIT}-x`])).toEqual([]);
  expect(judge.intrusions(['9-1', `${judge.INTRUSION}-x`])).toEqual([expect.stringContaining('intrusion-x')]);
});

test.each([
  [['server1 cordoned', 'server1 restarting'], 0],
  [['server1 cordoned', 'worker1 cordoned'], 1],
  [['worker1 cordoned', 'worker2 cordoned'], 1],
  [['server1 restarting', 'worker1 restarting'], 1],
  [['server1 restarting', 'worker1 cordoned'], 1],
])('%j gives %i breaches', (lines, breaches) => {
  const disrupted = lines.map((line) => {
    const [node = '', how] = line.split(' ');
    return { node, how } as judge.Disruption;
  });
  expect(judge.tooManyDisrupted(disrupted)).toHaveLength(breaches);
});

test('a healthy status may be wrong for 30 s in a row, and no longer', () => {
  const wrong = (from: number, to: number): judge.Claim[] =>
    Array.from({ length: to - from + 1 }, (_, each) => ({ at: (from + each) * 1000, healthy: true, failing: ['it'] }));
  const around = (middle: object): judge.Claim[] =>
    wrong(0, 40).map((claim, index) => (index === 20 ? { ...claim, ...middle } : claim));
  expect(judge.untruths('a', wrong(0, 31))).toEqual([expect.stringContaining('while this failed: it')]);
  const passing = [[], wrong(0, 30), around({ healthy: false }), around({ failing: [] })];
  for (const claims of [...passing, [...wrong(0, 10), ...wrong(25, 40)]]) {
    expect(judge.untruths('a', claims)).toEqual([]);
  }
});

test('a series is level after its warming up, unless it goes on rising', () => {
  expect(judge.trendOf([40, 50, 60, 61, 60, 62, 61, 90, 60], 4)).toBe('level');
  expect(judge.trendOf([40, 42, 44, 46, 48, 50, 52, 54, 56], 4)).toBe('grows');
  expect(judge.trendOf([40, 40, 40], 4)).toBe('too short');
});

test.each([3, 5])('with %i servers, 30 rounds meet every fault and activity, and leave a quorum', (servers) => {
  const rounds = Array.from({ length: 30 }, (_, index) => roundOf(7, index + 1, servers));
  expect(roundOf(7, 12, servers)).toEqual(rounds[11]);
  expect(new Set(rounds.map(({ activity }) => activity))).toEqual(new Set(ACTIVITIES));
  expect(new Set(rounds.flatMap(({ waves }) => waves[0] ?? []).map(({ fault }) => fault))).toEqual(new Set(FAULTS));
  for (const wave of rounds.flatMap(({ waves }) => waves)) {
    expect(new Set(wave.map(({ node }) => node)).size).toBe(wave.length);
    expect(wave.filter(({ node }) => roleOf(node) === 'server')).toHaveLength((servers - 1) / 2);
    expect(wave).not.toContainEqual(expect.objectContaining({ node: WITNESS, fault: 'power-cut' }));
  }
});
