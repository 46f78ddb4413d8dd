import { formatDuration, MINUTE, SECOND } from '../../base/time.ts';
import type { ProgramName } from '../../model/program.ts';
import type { Phase } from '../../model/program-state.ts';
import { BUDGET, budgetWait } from './budget.ts';
import type { History } from './history.ts';
import type { Answer } from './probes.ts';
import type { Trouble } from './trouble.ts';

export interface Need {
  readonly name: ProgramName;
  /** When the probe was sent that last found it ready. Undefined while it is not ready. */
  readonly readyAt: number | undefined;
  /** When it last became ready. */
  readonly readySince?: number | undefined;
  /** It is starting, or about to be restarted for a new config. */
  readonly changing: boolean;
}

export type Observed =
  /** `between`: systemd is about to restart it, or is stopping it. */
  | { readonly kind: 'down' | 'between' }
  | {
      readonly kind: 'running';
      /** It started with a config other than the wanted one. */
      readonly outdated: boolean;
      /** Whether this run has ever been ready. */
      readonly served: boolean;
      readonly answer: Answer;
      readonly trouble: Trouble | undefined;
    };

export interface Situation {
  readonly name: ProgramName;
  readonly now: number;
  readonly observed: Observed;
  readonly history: History;
  readonly needs: readonly Need[];
  readonly waitingFor: string | undefined;
  readonly maintenance: boolean;
}

export interface Verdict {
  readonly phase: Phase;
  readonly reason: string;
  /** `hold` cancels systemd's own restart; `renew` restarts for a new config; `kill` ends a hang. */
  readonly step?: 'start' | 'hold' | 'renew' | 'kill';
}

/** What state a program is in, and what to do about it. */
export function judge(situation: Situation): Verdict {
  const { observed } = situation;
  return observed.kind === 'running' ? judgeRunning(situation, observed) : judgeAbsent(situation);
}

function judgeAbsent({ observed, history, now, needs, waitingFor, maintenance }: Situation): Verdict {
  const backingOff = history.retryAt !== undefined && history.retryAt > now;
  if (observed.kind === 'between') {
    return backingOff && !maintenance
      ? { ...crashLoop(history), step: 'hold' }
      : { phase: 'restarting', reason: history.crashes > 0 ? `it ${history.lastCrash}` : '' };
  }
  // The first start after a boot is no remedy.
  if (maintenance && history.started) {
    return { phase: 'stopped', reason: 'it is not running, and the node is in maintenance' };
  }
  const missing = waitingFor ?? needs.find((need) => need.readyAt === undefined)?.name;
  if (missing) {
    return { phase: 'waiting', reason: `waiting for ${missing}` };
  }
  if (history.retryAt !== undefined) {
    return backingOff ? crashLoop(history) : { ...crashLoop(history), step: 'start' };
  }
  return { phase: 'starting', reason: '', step: 'start' };
}

function crashLoop(history: History): Verdict {
  return {
    phase: 'crash-looping',
    reason: `it ended ${history.crashes} times in a row, and last ${history.lastCrash}`,
  };
}

function judgeRunning(situation: Situation, observed: Extract<Observed, { kind: 'running' }>): Verdict {
  const { now, history, needs, waitingFor, maintenance } = situation;
  const { answer, trouble, served } = observed;
  if (observed.outdated && !waitingFor && !needs.some((need) => need.changing)) {
    return { phase: 'restarting', reason: 'its config changed', step: 'renew' };
  }
  if (answer.kind === 'ready') {
    return { phase: 'ready', reason: answer.reason };
  }
  const hang = trouble && weigh(situation, trouble, served);
  if (hang?.certain) {
    const reason = `${hang.reason}; ${answer.reason}`;
    if (maintenance) {
      return { phase: 'hung', reason: `${reason}; not restarted, since the node is in maintenance` };
    }
    return budgetWait(history.remedies, now) > 0
      ? { phase: 'hung', reason: `${reason}; not restarted, since its budget of ${BUDGET} is spent` }
      : { phase: 'restarting', reason, step: 'kill' };
  }
  if (!served) {
    return history.retryAt === undefined ? { phase: 'starting', reason: answer.reason } : crashLoop(history);
  }
  const reason = hang?.reason ? `${answer.reason}; ${hang.reason}` : answer.reason;
  return { phase: answer.kind === 'silent' ? 'unresponsive' : 'unready', reason };
}

const PATIENCE = { halted: 2 * SECOND, least: 4500, silent: 6 * SECOND, failing: 2 * MINUTE, starting: 10 * MINUTE };

/** Whether trouble amounts to a hang. If not, the reason says what speaks against it, if anything does. */
function weigh(
  { name, now, needs }: Situation,
  trouble: Trouble,
  served: boolean,
): { certain: boolean; reason: string } {
  const lasted = now - trouble.since;
  if (trouble.haltedSince !== undefined) {
    // No load and no dependency explains a process that the kernel will not run.
    const certain = lasted >= PATIENCE.least && now - trouble.haltedSince >= PATIENCE.halted;
    return { certain, reason: `it is ${trouble.vitals.halted}` };
  }
  const suspect = needs.find((need) => (need.readyAt ?? 0) <= trouble.since);
  if (suspect) {
    return { certain: false, reason: suspect.readyAt === undefined ? `${suspect.name} is not ready` : '' };
  }
  // A starting etcd says nothing until it has replayed its log and found a quorum, and a restart hastens neither.
  if (!served && name === 'etcd') {
    return { certain: false, reason: '' };
  }
  // The time that a dependency was away does not count against the program.
  const blamed = now - Math.max(trouble.since, ...needs.map((need) => need.readySince ?? 0));
  const patience = Math.max(served ? PATIENCE[trouble.kind] : PATIENCE.starting, trouble.excuse?.patience ?? 0);
  if (blamed < patience || trouble.probes < 2) {
    return { certain: false, reason: trouble.excuse ? `it is given time because ${trouble.excuse.reason}` : '' };
  }
  const fault = trouble.kind === 'silent' ? 'has not answered' : 'has failed its own liveness check';
  return { certain: true, reason: `it ${fault} for ${formatDuration(lasted)}` };
}
