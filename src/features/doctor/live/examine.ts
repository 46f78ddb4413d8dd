import { hostname } from 'node:os';
import { codeOf, messageOf } from '../../../base/errors.ts';
import { HOUR, monotonic, SECOND, withDeadline } from '../../../base/time.ts';
import type { Diagnosis } from '../../../model/finding.ts';
import type { DoctorCheck, Observation, Survey } from '../../../runtime/checks/doctor.ts';
import { allChecks } from '../../../runtime/features.ts';
import { Analysis } from '../../explain/analysis.ts';
import { listComponentLogs, readJournal, readTail } from './logs.ts';
import { surveyNode } from './survey.ts';

const SURVEY_TIME = 2 * SECOND;
/** Counted from the start, so that a slow survey leaves the checks less. */
const TOTAL_TIME = 6 * SECOND;
const POD_LOG_BYTES = 256 * 1024;

/** Of findings that weigh the same, the one whose check is earlier here is named the root cause. Other checks follow. */
export const PRECEDENCE: readonly string[] = [
  'the units',
  'the processes',
  "the holdfast daemon's view",
  'the API balancer',
  'the container runtime',
  'containers against /proc',
  'the cgroup drivers',
  'the certificates',
  'the API server and its clock',
  'disk space and inodes',
  'inotify',
  'connection tracking',
  'swap',
  'forwarding and bridge netfilter',
];

function placeOf({ name }: DoctorCheck): number {
  return PRECEDENCE.includes(name) ? PRECEDENCE.indexOf(name) : PRECEDENCE.length;
}

/** They only collect. Reading a log takes the processor for long enough to make the other checks time out. */
function logChecks(logs: Map<string, string>): DoctorCheck[] {
  const journal: DoctorCheck = {
    name: 'the journal',
    async run(_, signal) {
      const text = await readJournal(['--boot', '--lines=20000'], 2 * HOUR, signal);
      // The last line tells how long it has been quiet since the last entry.
      logs.set('journal', `${text}${new Date().toISOString()} ${hostname()} doctor: now\n`);
      return [];
    },
  };
  const files: DoctorCheck = {
    name: "the system pods' logs",
    async run(_, signal) {
      for (const path of await listComponentLogs(1)) {
        const text = await readTail(path, POD_LOG_BYTES);
        signal.throwIfAborted();
        if (text) {
          logs.set(path, text);
        }
      }
      return [];
    },
  };
  return [journal, files];
}

/** Runs all checks at once. One that fails or outlasts the time is listed as skipped, and costs the others nothing. */
export async function runChecks(
  checks: readonly DoctorCheck[],
  node: Survey,
  timeout: number,
  analysis: Analysis,
): Promise<void> {
  const results = await Promise.all(
    checks.map(async ({ name, run }) => {
      const observations = await withDeadline({ what: 'it', timeout }, (signal) => run(node, signal)).catch(
        (error: unknown): Observation[] => [
          { unchecked: codeOf(error) === 'EACCES' ? 'it needs root' : messageOf(error) },
        ],
      );
      for (const { unchecked } of observations.filter((observation) => 'unchecked' in observation)) {
        analysis.skipCheck(name, unchecked);
      }
      return observations;
    }),
  );
  analysis.observe(results.flat());
}

/** Examines this host, whoever set it up. */
export async function examineNode(): Promise<Diagnosis> {
  const { doctor } = await allChecks();
  const started = monotonic();
  const analysis = new Analysis();
  const node = await withDeadline({ what: 'it', timeout: SURVEY_TIME }, surveyNode).catch((error: unknown): Survey => {
    analysis.skipCheck('what kind of node this is', messageOf(error));
    return { distribution: undefined, processes: [], kubelet: undefined };
  });
  if (!node.kubelet) {
    const reason =
      process.getuid?.() === 0 ? 'this host has not been made a node' : 'it needs root, or this host is not a node';
    analysis.skip('the kubelet, certificates, DNS and the API', reason);
  }
  const logs = new Map<string, string>();
  const checks = [...logChecks(logs), ...doctor.toSorted((one, other) => placeOf(one) - placeOf(other))];
  await runChecks(checks, node, TOTAL_TIME - (monotonic() - started), analysis);
  for (const [name, text] of logs) {
    analysis.add(name, text);
  }
  return analysis.finish(node.distribution);
}
