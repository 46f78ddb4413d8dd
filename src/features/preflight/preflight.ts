import { closest } from 'fastest-levenshtein';
import { BadInput, Failure, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import { type ClusterSettings, clusterSettingsOf } from '../../model/config/schema.ts';
import { type Check, type Problem, type Subject, warning } from '../../runtime/checks/preflight.ts';
import { conflictChecks } from './checks/conflicts.ts';
import { etcdVersionCheck } from './checks/etcd-version.ts';
import { kernelChecks } from './checks/kernel.ts';
import { networkChecks } from './checks/network.ts';
import { resourceChecks } from './checks/resources.ts';
import { serverChecks } from './checks/server.ts';
import { systemChecks } from './checks/system.ts';

const CHECKS: readonly Check[] = [
  ...systemChecks,
  ...kernelChecks,
  ...resourceChecks,
  ...conflictChecks,
  ...networkChecks,
  ...serverChecks,
  etcdVersionCheck,
];

export const CHECK_NAMES: readonly string[] = CHECKS.map(({ name }) => name);

export interface PreflightOptions extends Omit<Subject, 'cluster'> {
  /** For a join, the cluster's own settings. By default, those of the config. */
  readonly cluster?: ClusterSettings | undefined;
  /** The values of --ignore, each a name or several with commas between. They add to those of the config. */
  readonly ignore?: readonly string[] | undefined;
}

export interface CheckResult {
  readonly name: string;
  readonly status: 'passed' | 'warning' | 'failed' | 'waived';
  readonly problems: readonly Problem[];
}

/** The names of the checks to waive. A misspelt one is refused, since it would waive nothing in silence. */
export function parseWaivers(values: readonly string[]): Set<string> {
  const names = values.flatMap((value) => value.split(',')).map((name) => name.trim().toLowerCase());
  const unknown = names.find((name) => name !== '' && name !== 'all' && !CHECK_NAMES.includes(name));
  if (unknown !== undefined) {
    throw new BadInput(`there is no preflight check named "${unknown}"`, {
      fix: `Did you mean "${closest(unknown.slice(0, 100), CHECK_NAMES)}"? The checks are ${CHECK_NAMES.join(', ')}.`,
    });
  }
  return new Set(names.includes('all') ? CHECK_NAMES : names);
}

function statusOf(problems: readonly Problem[], waived: boolean): CheckResult['status'] {
  if (problems.length === 0) {
    return 'passed';
  }
  if (waived) {
    return 'waived';
  }
  return problems.some(({ severity }) => severity === 'failure') ? 'failed' : 'warning';
}

/** Runs every check at once. A waived check still runs, so that its result can be shown. Changes nothing. */
export async function preflight(options: PreflightOptions, checks: readonly Check[] = CHECKS): Promise<CheckResult[]> {
  const waived = parseWaivers([...options.config.preflight.ignore, ...(options.ignore ?? [])]);
  const subject = { ...options, cluster: options.cluster ?? clusterSettingsOf(options.config) };
  const results = await Promise.all(
    checks.map(async ({ name, run }) => {
      const problems = await run(subject).catch((error: unknown) => [
        warning(`this could not be checked: ${messageOf(error)}`, 'Check it by hand.'),
      ]);
      return problems ? [{ name, status: statusOf(problems, waived.has(name)), problems }] : [];
    }),
  );
  return results.flat();
}

/** Passes warnings on, and throws one failure that lists every problem with its fix. */
export function enforce(results: readonly CheckResult[], progress: Progress): void {
  const failures: string[] = [];
  for (const { name, status, problems } of results) {
    for (const { severity, message, fix } of problems) {
      if (status === 'failed' && severity === 'failure') {
        failures.push(`  ${name}: ${message}\n    ${fix}`);
      } else if (status !== 'waived') {
        progress.warn(`${name}: ${message}. ${fix}`);
      } else if (severity === 'failure') {
        progress.warn(`${name} (waived): ${message}`);
      }
    }
  }
  if (failures.length > 0) {
    const count = failures.length === 1 ? '1 problem' : `${failures.length} problems`;
    throw new Failure(`preflight found ${count}:\n${failures.join('\n')}`, { fix: howToWaive(results) });
  }
}

export function howToWaive(results: readonly CheckResult[]): string {
  const failed = results.filter(({ name, status }) => status === 'failed' && CHECK_NAMES.includes(name));
  const waiver = ` To go on regardless, pass --ignore ${failed.map(({ name }) => name).join(',')}`;
  return `Nothing was changed.${failed.length > 0 ? waiver : ''}`;
}

export async function requirePreflight(options: PreflightOptions, progress: Progress): Promise<void> {
  enforce(await preflight(options), progress);
}
