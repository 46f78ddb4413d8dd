import { closest } from 'fastest-levenshtein';
import { BadInput, Failure, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import { type ClusterSettings, clusterSettingsOf } from '../../model/config/schema.ts';
import { type Obstacle, type PreflightCheck, type Subject, warning } from '../../runtime/checks/preflight.ts';
import { allChecks } from '../../runtime/features.ts';

export interface PreflightOptions extends Omit<Subject, 'cluster'> {
  /** For a join, the cluster's own settings. By default, those of the config. */
  readonly cluster?: ClusterSettings | undefined;
  /** The values of --ignore, each a name or several with commas between. They add to those of the config. */
  readonly ignore?: readonly string[] | undefined;
}

export interface CheckResult {
  readonly name: string;
  readonly status: 'passed' | 'warning' | 'failed' | 'waived';
  readonly problems: readonly Obstacle[];
}

export async function checkNames(): Promise<string[]> {
  return [...new Set((await allChecks()).preflight.map(({ name }) => name))];
}

/** The names of the checks to waive. A misspelt one is refused, since it would waive nothing in silence. */
export async function parseWaivers(values: readonly string[]): Promise<Set<string>> {
  const known = await checkNames();
  const names = values.flatMap((value) => value.split(',')).map((name) => name.trim().toLowerCase());
  const unknown = names.find((name) => name !== '' && name !== 'all' && !known.includes(name));
  if (unknown !== undefined) {
    throw new BadInput(`there is no preflight check named "${unknown}"`, {
      fix: `Did you mean "${closest(unknown.slice(0, 100), known)}"? The checks are ${known.join(', ')}.`,
    });
  }
  return new Set(names.includes('all') ? known : names);
}

function statusOf(problems: readonly Obstacle[], waived: boolean): CheckResult['status'] {
  if (problems.length === 0) {
    return 'passed';
  }
  if (waived) {
    return 'waived';
  }
  return problems.some(({ severity }) => severity === 'failure') ? 'failed' : 'warning';
}

/** Runs every check at once. A waived check still runs, so that its result can be shown. Changes nothing. */
export async function preflight(options: PreflightOptions, only?: readonly PreflightCheck[]): Promise<CheckResult[]> {
  const waived = await parseWaivers([...options.config.preflight.ignore, ...(options.ignore ?? [])]);
  const subject = { ...options, cluster: options.cluster ?? clusterSettingsOf(options.config) };
  const checks = only ?? (await allChecks()).preflight;
  const outcomes = await Promise.all(
    checks.map(async ({ name, run }) => {
      const problems = await run(subject).catch((error: unknown) => [
        warning(`this could not be checked: ${messageOf(error)}`, 'Check it by hand.'),
      ]);
      return { name, problems };
    }),
  );
  const made = outcomes.filter(({ problems }) => problems);
  return [...new Set(made.map(({ name }) => name))].map((name) => {
    const found = made.filter((outcome) => outcome.name === name).flatMap(({ problems = [] }) => problems);
    const problems = [...new Map(found.map((problem) => [problem.message, problem])).values()];
    return { name, status: statusOf(problems, waived.has(name)), problems };
  });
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
  const failed = results.filter(({ status }) => status === 'failed');
  const waiver = ` To go on regardless, pass --ignore ${failed.map(({ name }) => name).join(',')}`;
  return `Nothing was changed.${failed.length > 0 ? waiver : ''}`;
}

export async function requirePreflight(options: PreflightOptions, progress: Progress): Promise<void> {
  enforce(await preflight(options), progress);
}
