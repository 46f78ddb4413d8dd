import { expect, test } from 'vitest';
import { SOAK_LAB, soak } from '../soak/chaos/run.ts';
import { describeRound, roundOf } from '../soak/chaos/schedule.ts';
import { useLab } from '../support/scenario.ts';

const lab = useLab(SOAK_LAB);
// Kills, a freeze, a lost exit, missing data and a mistyped flag, during a renewal, a backup and a join.
const rounds = [7, 10, 17].map((number) => roundOf(1, number));

test('a slice of the soak leaves the cluster whole, with every write kept', async () => {
  const survived: string[] = [];
  for await (const { round, writes } of soak(lab, rounds)) {
    expect(writes).toBeGreaterThan(0);
    survived.push(describeRound(round));
  }
  expect(survived).toEqual(rounds.map(describeRound));
});
