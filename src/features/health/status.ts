import { showUnits } from '../../base/clients/systemd.ts';
import { codeOf, messageOf, succeeds } from '../../base/errors.ts';
import { someOf } from '../../base/text.ts';
import { SECOND, Timeout } from '../../base/time.ts';
import { isFault, type Problem } from '../../model/problems.ts';
import { DAEMON_UNIT, PROGRAM_NAMES, unitOf } from '../../model/program.ts';
import type { ProgramState } from '../../model/program-state.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { readLastWords } from './last-words.ts';
import { type Maintenance, readMaintenance } from './maintenance.ts';
import type { LostContainer } from './runtime/watchdog.ts';

/** The health part's keys in the daemon's status. */
export type HealthStatus = {
  readonly programs: readonly ProgramState[];
  readonly lostContainers: readonly LostContainer[];
  readonly maintenance: Maintenance | undefined;
};

/** A program as systemd alone knows it: running or not, with no word on whether it answers. */
export interface UnprobedProgram extends Pick<ProgramState, 'name' | 'reason' | 'pid' | 'log'> {
  readonly phase: 'running' | 'stopped';
}

export type StatusReport =
  | (HealthStatus & {
      readonly daemon: { readonly running: true };
      readonly configProblem?: string;
      readonly retired?: string;
      readonly problems?: readonly Problem[];
    })
  | {
      readonly daemon: { readonly running: false; readonly reason: string; readonly log: readonly string[] };
      readonly programs: readonly UnprobedProgram[];
      readonly maintenance: Maintenance | undefined;
    };

export const LOOK_PATH = '/v1/health/look';

/** The daemon's status, after it has had a fresh look at what it otherwise polls slowly. */
export async function askDaemon<Status>(signal?: AbortSignal): Promise<Status> {
  // Whatever keeps it from looking shows in the next call. A daemon of release 0.1 has no such route.
  await succeeds(callDaemon({ path: LOOK_PATH, body: {}, timeout: SECOND, signal }));
  return callDaemon<Status>({ path: '/v1/status', timeout: 3 * SECOND, signal });
}

/** The daemon's status or, if it gives none, what systemd can tell. */
export async function readStatus(): Promise<StatusReport> {
  try {
    const status = await askDaemon<HealthStatus>();
    return { ...status, daemon: { running: true } };
  } catch (error) {
    if (codeOf(error) === 'EACCES') {
      throw error;
    }
    return statusFromSystemd(error instanceof Timeout ? 'the holdfast daemon does not answer' : messageOf(error));
  }
}

async function statusFromSystemd(reason: string): Promise<StatusReport> {
  const units = await showUnits(PROGRAM_NAMES.map(unitOf));
  const programs: UnprobedProgram[] = [];
  for (const [index, name] of PROGRAM_NAMES.entries()) {
    const unit = units[index];
    if (unit?.pid) {
      programs.push({ name, phase: 'running', reason: '', pid: unit.pid, log: [] });
    } else if (unit?.loaded) {
      const { lines } = await readLastWords(unit.name);
      const told = `systemd says ${unit.active} (${unit.result})`;
      programs.push({ name, phase: 'stopped', reason: told, pid: undefined, log: lines });
    }
  }
  const { lines } = await readLastWords(DAEMON_UNIT);
  return { daemon: { running: false, reason, log: lines }, programs, maintenance: await readMaintenance() };
}

/** The keys of a daemon's status that bear on its health. A daemon of an earlier release leaves some out. */
export interface DaemonHealth extends Partial<HealthStatus> {
  readonly problems?: readonly Problem[];
}

/** All that is wrong beyond the programs' phases. `status`, `doctor` and `validate` judge by this one list. */
export function problemsIn({ problems = [], lostContainers = [], programs = [] }: DaemonHealth): Problem[] {
  const lost: Problem = {
    id: 'lost-exit',
    severity: 'fault',
    message: someOf(lostContainers.map(({ description }) => description)),
    fix: 'The daemon mends this by itself, except in maintenance. "holdfast events" shows what it tried.',
  };
  const unstarted: Problem = {
    id: 'no-programs',
    severity: 'fault',
    message: 'the daemon runs no programs yet',
    fix: 'If this lasts, "journalctl -u holdfast" says what it waits for.',
  };
  const all = [...problems, ...(lostContainers.length > 0 ? [lost] : [])];
  return programs.length === 0 && !all.some(isFault) ? [...all, unstarted] : all;
}

export function isHealthy(report: StatusReport): boolean {
  const allReady = report.programs.every(({ phase }) => phase === 'ready');
  return allReady && 'lostContainers' in report && !problemsIn(report).some(isFault);
}
