import { parseArgs } from 'node:util';
import { printMarkdown, spread } from '../../../bench/support/measure.ts';
import { formatDuration, MINUTE, monotonic, SECOND } from '../../../src/base/time.ts';
import { type TestLab, withLab } from '../../support/lab.ts';
import { type Recovery, SOAK_LAB, soak } from './run.ts';
import { describeRound, FAULTS, FAULTS_PER_ROUND, type Round, roundOf, WITNESS } from './schedule.ts';
import { describeUsage } from './usage.ts';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    from: { type: 'string', default: '1' },
    faults: { type: 'string', default: '200' },
    minutes: { type: 'string' },
    'keep-going': { type: 'boolean', default: false },
  },
});

function wholeNumber(option: 'seed' | 'from' | 'faults' | 'minutes'): number {
  if (!/^[1-9]\d*$/.test(values[option] ?? '')) {
    console.error(`error: --${option} takes a whole number above 0`);
    process.exit(2);
  }
  return Number(values[option]);
}

const seed = wholeNumber('seed');
let next = wholeNumber('from');
const end = next + Math.ceil(wholeNumber('faults') / FAULTS_PER_ROUND);
const timeLimit = values.minutes === undefined ? Number.POSITIVE_INFINITY : wholeNumber('minutes') * MINUTE;
const recoveries: Recovery[] = [];
const failed: number[] = [];

function hasRoundsLeft(): boolean {
  return next < end && monotonic() < timeLimit;
}

function* rounds(): Iterable<Round> {
  while (hasRoundsLeft()) {
    const round = roundOf(seed, next++);
    console.log(`${new Date().toISOString().slice(11, 19)} ${describeRound(round)}`);
    yield round;
  }
}

async function playOn(lab: TestLab): Promise<void> {
  const first = next;
  try {
    for await (const recovery of soak(lab, rounds())) {
      recoveries.push(recovery);
      const seconds = (time: number): string => `${(time / SECOND).toFixed(1)} s`;
      const { took, writes, longestWriteGap, usage } = recovery;
      const kept = `${writes} writes, at most ${seconds(longestWriteGap)} apart`;
      const witness = usage[WITNESS] && describeUsage(usage[WITNESS]);
      console.log(`   whole after ${seconds(took)}; ${kept}; ${WITNESS}: ${witness}`);
    }
  } catch (error) {
    if (next === first) {
      throw error;
    }
    failed.push(next - 1);
    console.error(error);
    console.error((await lab.saveJournals(`soak-${seed}-${next - 1}`)).split('\n')[0]);
  }
}

function summarise(): void {
  const rows = FAULTS.flatMap((fault) => {
    const struck = recoveries.filter(({ round }) => round.strikes.some((strike) => strike.fault === fault));
    return struck.length > 0 ? [[fault, String(struck.length), spread(struck.map(({ took }) => took))]] : [];
  });
  const writes = recoveries.reduce((sum, recovery) => sum + recovery.writes, 0);
  const survived = recoveries.length * FAULTS_PER_ROUND;
  console.log(
    `\nSeed ${seed}: ${survived} faults survived in ${formatDuration(monotonic())}; ${writes} writes kept.\n`,
  );
  printMarkdown(['Fault', 'Times', 'Its round was whole after'], rows);
  for (const number of failed) {
    console.error(
      `\nRound ${number} failed. To play it again: npm run soak -- --seed ${seed} --from ${number} --faults 2`,
    );
  }
}

// A broken cluster would fail every later round, so going on takes a new lab.
do {
  await withLab(SOAK_LAB, playOn);
} while (values['keep-going'] && hasRoundsLeft());
summarise();
process.exitCode = failed.length > 0 ? 1 : 0;
