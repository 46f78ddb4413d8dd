import { monotonic } from '../../../src/base/time.ts';
import { connectHost } from '../../../src/lab/access.ts';
import { eventually } from '../../support/eventually.ts';
import type { LabOptions, TestLab } from '../../support/lab.ts';
import { during } from './activities.ts';
import { deployCanaries, replaceCanary } from './canaries.ts';
import { untilHealthy } from './checks.ts';
import { inflict } from './faults.ts';
import { type Round, SERVERS, WITNESS, WORKERS } from './schedule.ts';
import { assertFlat, measureUsage, type Usages } from './usage.ts';
import type { World } from './world.ts';
import { Writer } from './writer.ts';

// Preflight wants 2 GiB of free disk.
export const SOAK_LAB: LabOptions = { servers: SERVERS.length, workers: WORKERS.length, diskMiB: 2304 };

export interface Recovery {
  readonly round: Round;
  /** Milliseconds from the end of the round's faults and activity until the cluster was whole and had started new pods. */
  readonly took: number;
  /** Acknowledged in this round, and the most milliseconds between two of them. */
  readonly writes: number;
  readonly longestWriteGap: number;
  readonly usage: Usages;
}

async function play(world: World, round: Round): Promise<number> {
  await during(world, round, () => Promise.all(round.strikes.map((strike) => inflict(world, strike))));
  const lifted = monotonic();
  await untilHealthy(world, round.operator);
  await Promise.all(round.strikes.map(({ node }) => replaceCanary(world, world.names.get(node) ?? node)));
  return monotonic() - lifted;
}

/** Plays the rounds on a lab made from SOAK_LAB, and throws at the first broken promise. */
export async function* soak(lab: TestLab, rounds: Iterable<Round>): AsyncGenerator<Recovery> {
  const names = new Map([...SERVERS, ...WORKERS].map((name) => [name, name]));
  const world: World = { lab, api: await connectHost(lab.files), names };
  await deployCanaries(world);
  // Each roll-out would otherwise spend a minute on watching its first node.
  await lab.kubectl('patch machineconfigpools master worker --type=merge --patch={"spec":{"firstMinHealthy":"2s"}}');
  await untilHealthy(world, WITNESS);
  const start = await measureUsage(world);
  const writer = new Writer(world.api);
  const stop = new AbortController();
  const writing = writer.run(stop.signal);
  try {
    for (const round of rounds) {
      const took = await play(world, round);
      await eventually(() => writer.verify());
      const usage = await measureUsage(world);
      assertFlat(start, usage);
      yield { round, took, usage, ...writer.takeTally() };
    }
  } finally {
    stop.abort();
    await writing;
  }
}
