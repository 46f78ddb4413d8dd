import fc from 'fast-check';
import { expect, test } from 'vitest';
import { judgeReadings, matchesNeighbour, type Reading, readAll, stillSuspect, type Witness } from './compare.ts';
import { doubtfulVoters, objectionToRejoining } from './rejoin.ts';

function reading(name: string, { revision = 100, value = 7, compacted = 1, version = '3.4.16' } = {}): Reading {
  const ids = { memberId: '1', clusterId: '2' };
  return { name, ...ids, version, earlier: revision, revision, appliedIndex: 0, hash: { at: 100, compacted, value } };
}

/** Members of one sound cluster, which writes and compacts between any two answers. */
function busyCluster(steps: readonly { writes: number; compacts: boolean }[]): Witness[] {
  let [revision, compacted, turn] = [10, 0, 0];
  return ['a', 'b', 'c'].map((name) => ({
    name,
    async sample(at) {
      const step = steps[turn++ % steps.length];
      compacted += Number(step?.compacts);
      revision += step?.writes ?? 0;
      const hash = at && at > compacted ? { at, compacted, value: at * 1000 + compacted } : undefined;
      return { ...reading(name), revision, hash };
    },
  }));
}

test('load and compaction never look like a difference', async () => {
  const steps = fc.array(fc.record({ writes: fc.nat(50), compacts: fc.boolean() }), { minLength: 1 });
  const property = fc.asyncProperty(steps, async (each) => {
    expect(judgeReadings(await readAll(busyCluster(each)), 3)).toEqual({ kind: 'alike' });
  });
  await fc.assert(property, { seed: 1 });
});

test('the routine check passes a busy neighbour, and not one that is behind', async () => {
  const [own, neighbour] = busyCluster([{ writes: 3, compacts: false }]) as [Witness, Witness];
  expect(await matchesNeighbour(own, neighbour)).toBe(true);
  const behind: Witness = { name: 'b', sample: async (at) => ({ ...(await neighbour.sample(at)), revision: 5 }) };
  expect(await matchesNeighbour(own, behind)).toBe(false);
});

test.each([{ value: 8 }, { revision: 88, compacted: 0 }, { revision: 120, compacted: 0 }])('%o is outvoted', (odd) => {
  expect(judgeReadings([reading('a', odd), reading('b'), reading('c')], 3)).toMatchObject({ odd: ['a'] });
});

test('without a majority that is proven equal, nobody is blamed', () => {
  const odd = reading('a', { revision: 88 });
  expect(judgeReadings([odd, reading('b')], 2).kind).toBe('split');
  expect(judgeReadings([odd, reading('b'), reading('c')], 5).kind).toBe('split');
  expect(judgeReadings([odd, reading('b'), reading('c', { compacted: 2 })], 3).kind).toBe('split');
});

test('a server that differed is cleared by an equal hash, and not by silence', () => {
  expect(stillSuspect(['b'], 'a', [reading('a'), reading('c')])).toEqual(['b']);
  expect(stillSuspect(['b'], 'a', [reading('a'), reading('b', { compacted: 2 })])).toEqual(['b']);
  expect(stillSuspect(['b'], 'a', [reading('a'), reading('b')])).toEqual([]);
});

test('hashes of two etcd versions are not compared', () => {
  expect(judgeReadings([reading('a', { value: 8, version: '3.5.16' }), reading('b')], 2).kind).toBe('alike');
});

test('a server rejoins only when the others are a quorum and agree', () => {
  expect(objectionToRejoining('a', [reading('b'), reading('c')], 3)).toBeUndefined();
  expect(objectionToRejoining('a', [reading('b')], 2)).toContain('only good copy');
  expect(objectionToRejoining('a', [reading('b'), reading('c', { value: 8 })], 3)).toContain('disagree');
});

test('a rejoin keeps the CORRUPT alarm of a voter that is silent or outvoted', () => {
  const of = (id: string, value = 7): Reading => ({ ...reading(id, { value }), memberId: id });
  const voters = ['1', '2', '3', '4', '5'];
  expect(doubtfulVoters(voters, '1', [of('2'), of('3'), of('4'), of('5')])).toEqual([]);
  expect(doubtfulVoters(voters, '1', [of('2'), of('3'), of('4')])).toEqual(['5']);
  expect(doubtfulVoters(voters, '1', [of('2', 8), of('3'), of('4'), of('5')])).toEqual(['2']);
});
