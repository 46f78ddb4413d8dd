import * as z from 'zod';
import { Timeout } from '../../../base/time.ts';
import { paths } from '../../../model/paths.ts';
import { isFault } from '../../../model/problems.ts';
import { DAEMON_UNIT } from '../../../model/program.ts';
import { describePhase, type ProgramState } from '../../../model/program-state.ts';
import { type Observation, ruledOut, seen } from '../../../runtime/checks/doctor.ts';
import { DaemonDown } from '../../../runtime/routes/call-daemon.ts';
import { diagnoseLines } from '../../explain/analysis.ts';
import { askDaemon } from '../ask-status.ts';
import { readLastWords } from '../last-words.ts';
import { type HealthStatus, problemsIn } from '../status.ts';

/** The roll-out agent's key in the status. */
const driftSchema = z.object({ drift: z.array(z.object({ path: z.string(), problem: z.string() })) }).optional();

/** Each keeps a program from starting, so it is over unless a program is failing to start for that reason. */
const STOP_A_START = [
  'port-in-use',
  'component-flag-invalid',
  'etcd-data-corrupt',
  'kubelet-unknown-flag',
  'kubelet-config-invalid',
  'kubelet-checkpoint-stale',
  'kernel-tunables-refused',
  'runtime-config-invalid',
  'runtime-metadata-damaged',
  'cert-key-mismatch',
];

/** What cannot be so on a node whose programs are ready, that reaches the API, and whose Node is Ready. */
const STOP_A_NODE = [
  'api-server-unreachable',
  'node-not-registered',
  'etcd-unreachable',
  'etcd-quorum-lost',
  'etcd-cluster-id-mismatch',
  'etcd-member-removed',
  'pleg-unhealthy',
  'node-address-changed',
  'leader-election-lost',
];

export async function askDaemonsView(signal: AbortSignal): Promise<Observation[]> {
  try {
    const status = await askDaemon(signal);
    const drift = driftSchema.parse(status.updates)?.drift ?? [];
    return judgeDaemonStatus(status, drift);
  } catch (error) {
    if (!(error instanceof DaemonDown || error instanceof Timeout)) {
      throw error;
    }
    const { fatal } = await readLastWords(DAEMON_UNIT, signal);
    const text = `${error.message}${fatal ? `; it last said: ${fatal}` : ''}`;
    return [seen('daemon-silent', paths.socket, text), { unchecked: error.message }];
  }
}

export function judgeDaemonStatus(
  status: HealthStatus,
  drift: readonly Record<'path' | 'problem', string>[] = [],
): Observation[] {
  const { programs } = status;
  const problems = problemsIn(status);
  const unwell = programs.filter(({ phase }) => phase !== 'ready');
  const allReady = programs.length > 0 && unwell.length === 0;
  return [
    ...problems.map((problem) => ({ problem })),
    ...unwell.map((program) => seen('program-unhealthy', 'holdfast status', describePhase(program))),
    ...drift.map(({ path, problem }) => seen('config-drift', path, problem)),
    ruledOut(...pastStartFaults(unwell), ...(allReady && !problems.some(isFault) ? STOP_A_NODE : [])),
    ...(allReady ? [{ working: 'all' } as const] : []),
  ];
}

function pastStartFaults(unwell: readonly ProgramState[]): string[] {
  const failing = unwell.filter(({ phase }) => ['starting', 'restarting', 'crash-looping', 'stopped'].includes(phase));
  // A program that is only starting, or whose last words name no cause, may have any of them.
  const causes = failing.map(({ log }) => diagnoseLines(log).map(({ id }) => id));
  return causes.some(({ length }) => length === 0) ? [] : STOP_A_START.filter((id) => !causes.flat().includes(id));
}
