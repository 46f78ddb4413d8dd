import { MINUTE, SECOND } from '../../base/time.ts';
import type { Answer } from './probes.ts';
import type { Vitals } from './vitals.ts';

/** Something other than a hang that would explain why a program does not answer. */
export interface Excuse {
  readonly reason: string;
  /** How long a silence it can explain. */
  readonly patience: number;
  readonly at: number;
}

/** An unbroken run of probes that a program left unanswered, or answered by saying that it does not work. */
export interface Trouble {
  readonly kind: 'silent' | 'failing';
  readonly since: number;
  readonly probes: number;
  readonly vitals: Vitals;
  /** Since when every look has found it halted. */
  readonly haltedSince: number | undefined;
  readonly excuse: Excuse | undefined;
}

export interface Sample {
  readonly answer: Answer;
  readonly askedAt: number;
  readonly timeout: number;
  readonly vitals: Vitals;
  /** etcd is defragmenting or taking in a snapshot. */
  readonly rewriting: boolean;
}

// A struggling program idles now and then; one quiet look does not cancel what the last ones saw.
const EXCUSE_LASTS = 30 * SECOND;
const OWN_DELAY_LIMIT = 1500;
const GAP_LIMIT = 5 * SECOND;

/** Adds a failed probe to the run. */
export function worsen(before: Trouble | undefined, sample: Sample): Trouble {
  const { answer, askedAt, timeout, vitals } = sample;
  const kind = answer.kind === 'failing' ? 'failing' : 'silent';
  // If the daemon itself was held up, so perhaps was the whole machine, and the time that passed proves nothing.
  const late = vitals.at - askedAt > timeout + OWN_DELAY_LIMIT;
  if (late || before?.kind !== kind || askedAt - before.vitals.at > GAP_LIMIT) {
    const since = late ? vitals.at : askedAt;
    return { kind, since, probes: 1, vitals, haltedSince: vitals.halted ? vitals.at : undefined, excuse: undefined };
  }
  const earlier = before.excuse && vitals.at - before.excuse.at < EXCUSE_LASTS ? before.excuse : undefined;
  const found = findExcuse(before.vitals, vitals, sample.rewriting);
  return {
    ...before,
    probes: before.probes + 1,
    vitals,
    haltedSince: vitals.halted ? (before.haltedSince ?? vitals.at) : undefined,
    excuse: found && found.patience >= (earlier?.patience ?? 0) ? { ...found, at: vitals.at } : earlier,
  };
}

/** Compares two looks at one process. */
export function findExcuse(before: Vitals, vitals: Vitals, rewriting = false): Omit<Excuse, 'at'> | undefined {
  const elapsed = Math.max(vitals.at - before.at, 100);
  const stayed = (state: string): boolean => [before, vitals].every((look) => look.threadStates.includes(state));
  const slow = (reason: string) => ({ reason, patience: 5 * MINUTE });
  if (rewriting) {
    return { reason: 'it is defragmenting or taking in a snapshot', patience: Number.POSITIVE_INFINITY };
  }
  if (before.halted && !vitals.halted) {
    return { reason: 'it has only just been let run again', patience: MINUTE };
  }
  if ((vitals.cpuTime - before.cpuTime) / elapsed > 0.25) {
    return slow('it is working hard');
  }
  if ((vitals.queueTime - before.queueTime) / elapsed > 0.25 || stayed('R')) {
    return slow('it is waiting for a processor');
  }
  if (stayed('D')) {
    return slow('it is waiting for the disk');
  }
  const { cpu, memory, io } = vitals.pressure;
  const scarce = memory > 10 ? 'memory' : io > 30 ? 'disk time' : cpu > 60 ? 'processor time' : undefined;
  return scarce ? { reason: `the host is short of ${scarce}`, patience: MINUTE } : undefined;
}

/** Each unanswered probe gives the next one longer, so that a slow answer is still heard. */
export function probeTimeout(trouble: Trouble | undefined): number {
  if (trouble?.kind !== 'silent' || trouble.vitals.halted) {
    return 2500;
  }
  return trouble.probes === 1 ? 4 * SECOND : Math.min(30, 5 * trouble.probes) * SECOND;
}
