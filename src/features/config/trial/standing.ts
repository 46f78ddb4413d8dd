// How one program has fared since a config was put in force.

import { formatDuration, MINUTE, SECOND } from '../../../base/time.ts';
import type { ProgramState } from '../../../model/program-state.ts';

export interface Look {
  readonly state: Pick<ProgramState, 'name' | 'phase' | 'reason' | 'since' | 'pid'>;
  /** Its process was started with the config in force. */
  readonly current: boolean;
  /** A program that it needs is not ready. */
  readonly lacksProgram: boolean;
  /** It cannot get ready for want of other nodes: etcd without a majority of servers, or a client without an API. */
  readonly lacksCluster: boolean;
}

export interface Course {
  /** `held`: neither up nor to blame for that. */
  readonly kind: 'up' | 'down' | 'held';
  readonly since: number;
  /** When the phase began that it was in at the first look. A crash loop from then is the former config's. */
  readonly firstPhase: string;
  /** The processes that ran with this config. */
  readonly pids: readonly number[];
  /** Completes "etcd ...", once it has failed. */
  readonly failure: string | undefined;
}

/** A kubelet answers for a moment before it finds out that it cannot run. */
export const UP_AFTER: number = 5 * SECOND;
export const STEADY_AFTER: number = MINUTE;
const MOST_RUNS = 4;

/** etcd replays its log before it answers. */
export function patienceWith(name: string): number {
  return name === 'etcd' ? 90 * SECOND : 40 * SECOND;
}

function kindOf({ state: { phase }, current, lacksProgram, lacksCluster }: Look): Course['kind'] {
  if (phase === 'ready') {
    return current ? 'up' : 'held';
  }
  const isHeld = lacksProgram || phase === 'waiting' || phase === 'stopped';
  return isHeld || (lacksCluster && phase !== 'crash-looping') ? 'held' : 'down';
}

export function follow(before: Course | undefined, look: Look, now: number): Course {
  const { name, phase, reason, pid } = look.state;
  const kind = kindOf(look);
  const known = kind === 'held' ? [] : (before?.pids ?? []);
  const isNewRun = look.current && pid !== undefined && !known.includes(pid);
  const pids = isNewRun ? [...known, pid].slice(-MOST_RUNS) : known;
  const since = before?.kind === kind && !(kind === 'up' && isNewRun) ? before.since : now;
  const firstPhase = before?.firstPhase ?? look.state.since;
  const course = { kind, since, firstPhase, pids };
  if (kind !== 'down') {
    return { ...course, pids: now - since >= STEADY_AFTER ? pids.slice(-1) : pids, failure: undefined };
  }
  const why = reason === '' ? '' : `: ${reason}`;
  if (phase === 'crash-looping' && look.state.since !== firstPhase) {
    return { ...course, failure: `would not stay up${why}` };
  }
  if (now - since >= patienceWith(name)) {
    return { ...course, failure: `was not ready after ${formatDuration(patienceWith(name))}${why}` };
  }
  // One that never gets ready is soon called crash-looping, and then comes with its last words.
  const endsAgain = before?.kind === 'up' && pids.length >= MOST_RUNS;
  return { ...course, failure: endsAgain ? `ended again and again${why}` : undefined };
}

export function isUpFor(course: Course | undefined, time: number, now: number): boolean {
  return course?.kind === 'up' && now - course.since >= time;
}
