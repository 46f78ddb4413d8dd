import { isDeepStrictEqual } from 'node:util';
import { loop, type Task } from '../../../base/tasks.ts';
import { MINUTE, monotonic, SECOND, sleep } from '../../../base/time.ts';
import type { Problem } from '../../../model/problems.ts';
import type { NodeContext } from '../../../runtime/context.ts';
import { note } from '../../health/notes.ts';
import { wayOut } from './advice.ts';
import {
  type Comparison,
  judgeReadings,
  matchesNeighbour,
  type Reading,
  readAll,
  stillSuspect,
  type Witness,
} from './compare.ts';
import type { DataGate } from './gate.ts';

/** A difference counts once this many rounds in a row have found the same. */
const ROUNDS = 3;

/** Compares this server's etcd with the others' for as long as it runs. A server stops only its own. */
export function comparing(context: NodeContext, gate: DataGate, witnesses: (signal: AbortSignal) => Witness[]): Task {
  const { name } = context.node.value;
  /** The servers that were found to differ from this one. Their silence does not end the fault. */
  let suspects: string[] = [];
  const raise = (problem: Omit<Problem, 'id'> | undefined, isOwnSound = false): void => {
    context.problems.set('etcd-diverged', isOwnSound ? undefined : problem);
    context.problems.set('etcd-peer-diverged', isOwnSound ? problem : undefined);
  };
  const task = loop({ name: 'comparing etcd', interval: MINUTE }, async (signal) => {
    const began = monotonic();
    const all = witnesses(signal);
    const position = all.findIndex((witness) => witness.name === name);
    const [own, neighbour] = [all[position], all[(position + 1) % all.length]];
    suspects = suspects.filter((suspect) => all.some((witness) => witness.name === suspect));
    const isLone = !own || !neighbour || own === neighbour;
    if (isLone || (suspects.length === 0 && (await matchesNeighbour(own, neighbour).catch(() => false)))) {
      raise(undefined);
      // A large database takes long to hash, and is then compared less often.
      return Math.min(15 * MINUTE, Math.max(MINUTE, 50 * (monotonic() - began)));
    }
    const { found, readings } = await compareAll(all, signal);
    if (found?.kind === 'alike') {
      suspects = stillSuspect(suspects, name, readings);
      if (suspects.length === 0) {
        raise(undefined);
        return MINUTE;
      }
    } else if (found) {
      const problem = describe(found, all.length);
      const odd = found.kind === 'outvoted' ? found.odd : [];
      const isOwnSound = odd.length > 0 && !odd.includes(name);
      raise(problem, isOwnSound);
      if (suspects.length === 0) {
        await note({ component: 'etcd', action: 'diverged', message: problem.message });
      }
      suspects = isOwnSound ? [...odd] : readings.map((reading) => reading.name).filter((each) => each !== name);
      if (odd.includes(name)) {
        await gate.condemn(found.evidence);
      }
    }
    return Math.min(MINUTE, Math.max(10 * SECOND, 3 * (monotonic() - began)));
  });
  return (signal) =>
    task(signal).finally(() => {
      suspects = [];
      raise(undefined);
    });
}

/** Nothing is found when the rounds do not agree. */
async function compareAll(
  witnesses: readonly Witness[],
  signal: AbortSignal,
): Promise<{ found: Comparison | undefined; readings: Reading[] }> {
  const gist = (comparison: Comparison): object => ({ ...comparison, evidence: '' });
  const readings = await readAll(witnesses);
  const found = judgeReadings(readings, witnesses.length);
  for (let count = 1; found.kind !== 'alike' && count < ROUNDS; count++) {
    await sleep(SECOND, signal);
    if (!isDeepStrictEqual(gist(judgeReadings(await readAll(witnesses), witnesses.length)), gist(found))) {
      return { found: undefined, readings };
    }
  }
  return { found, readings };
}

function describe(found: Exclude<Comparison, { kind: 'alike' }>, servers: number): Omit<Problem, 'id'> {
  if (found.kind === 'outvoted') {
    const message = `etcd on ${found.odd.join(' and ')} has diverged from the other servers: ${found.evidence}.`;
    return { severity: 'fault', message, fix: `To mend it, ${wayOut(servers)}.` };
  }
  return {
    severity: 'fault',
    message: `etcd's members have diverged, and no majority says which is right: ${found.evidence}.`,
    fix: `Bring back any server that is down. Otherwise run "holdfast backup" on each, decide which data is good, and ${wayOut(2)}.`,
  };
}
