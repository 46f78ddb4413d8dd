import { isDeepStrictEqual } from 'node:util';
import { wayOut } from '../../controlplane/etcd-data/advice.ts';
import {
  type Comparison,
  judgeReadings,
  matchesNeighbour,
  readAll,
  type Witness,
} from '../../controlplane/etcd-data/compare.ts';
import { recordEvent } from '../../host/events.ts';
import { loop, type Task } from '../../host/tasks.ts';
import { MINUTE, monotonic, SECOND, sleep } from '../../host/time.ts';
import type { NodeContext } from '../context.ts';
import type { DataGate } from './gate.ts';

const PROBLEM = 'etcd-diverged';
/** A difference counts once this many rounds in a row have found the same. */
const ROUNDS = 3;

/** Compares this server's etcd with the others' for as long as it runs. A server stops only its own. */
export function comparing(context: NodeContext, gate: DataGate, witnesses: (signal: AbortSignal) => Witness[]): Task {
  const { node, problems } = context;
  let standing = false;
  const task = loop({ name: 'comparing etcd', interval: MINUTE }, async (signal) => {
    const began = monotonic();
    const all = witnesses(signal);
    const position = all.findIndex(({ name }) => name === node.value.name);
    const [own, neighbour] = [all[position], all[(position + 1) % all.length]];
    const isPlain =
      !own ||
      !neighbour ||
      own === neighbour ||
      (!standing && (await matchesNeighbour(own, neighbour).catch(() => false)));
    const found = isPlain ? ({ kind: 'alike' } as const) : await compareAll(all, signal);
    if (!found) {
      return 10 * SECOND;
    }
    const problem = found.kind === 'alike' ? undefined : describe(found, all.length);
    problems.set(PROBLEM, problem);
    if (problem && !standing) {
      await recordEvent({ component: 'etcd', action: 'diverged', message: problem.message });
    }
    standing = problem !== undefined;
    if (found.kind === 'outvoted' && found.odd.includes(node.value.name)) {
      await gate.condemn(found.evidence);
    }
    // A large database takes long to hash, and is then compared less often.
    const routine = isPlain ? Math.min(15 * MINUTE, Math.max(MINUTE, 50 * (monotonic() - began))) : MINUTE;
    return standing ? 10 * SECOND : routine;
  });
  return (signal) =>
    task(signal).finally(() => {
      standing = false;
      problems.set(PROBLEM, undefined);
    });
}

/** Undefined when the rounds do not agree. */
async function compareAll(witnesses: readonly Witness[], signal: AbortSignal): Promise<Comparison | undefined> {
  const round = async (): Promise<Comparison> => judgeReadings(await readAll(witnesses), witnesses.length);
  const gist = (comparison: Comparison): object => ({ ...comparison, evidence: '' });
  const first = await round();
  for (let count = 1; first.kind !== 'alike' && count < ROUNDS; count++) {
    await sleep(SECOND, signal);
    if (!isDeepStrictEqual(gist(await round()), gist(first))) {
      return undefined;
    }
  }
  return first;
}

function describe(found: Exclude<Comparison, { kind: 'alike' }>, servers: number) {
  if (found.kind === 'outvoted') {
    const message = `etcd on ${found.odd.join(' and ')} has diverged from the other servers: ${found.evidence}.`;
    return { severity: 'fault', message, fix: `To mend it, ${wayOut(servers)}.` } as const;
  }
  return {
    severity: 'fault',
    message: `etcd's members have diverged, and no majority says which is right: ${found.evidence}.`,
    fix: `Bring back any server that is down. Otherwise run "holdfast backup" on each, decide which data is good, and ${wayOut(2)}.`,
  } as const;
}
