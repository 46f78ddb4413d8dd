// All that comes before the first change: every host is reached, the plan is made, and new hosts are checked.
import { lookup } from 'node:dns/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { mapAtMost } from '../../base/concurrency.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import { MINUTE } from '../../base/time.ts';
import { type Fleet, faultOf, type Host, refuse } from './file.ts';
import type { Inspection, Question } from './inspect.ts';
import { faultsOfNewcomers, type Newcomer, type Plan, type Reached, type Situation, type Step } from './plan.ts';
import { TOKEN_NOTE } from './script.ts';
import { type Call, type Connection, connect, type SshOptions, type Target, targetOf } from './ssh.ts';
import type { Supplies } from './stage.ts';
import { fileText, parseSurvey } from './survey.ts';

/** An sshd, such as a jump host's, begins to drop logins when ten are under way. */
const LOGINS_AT_ONCE = 8;
export const HOSTS_AT_ONCE = 16;

/** A host of the plan, and how it has fared. */
export interface Job extends Step {
  readonly connection: Connection;
  readonly progress: Progress;
  name: string | undefined;
  /** Where this release is on the host. */
  stage?: string;
  outcome?: 'done' | Failure;
}

export function failureOf(error: unknown): Failure {
  return error instanceof Failure ? error : new Failure(messageOf(error), { cause: error });
}

export function progressOf({ ssh }: Host, progress: Progress): Progress {
  return {
    step: (message) => progress.step(`${ssh}: ${message}`),
    detail: (message) => progress.detail(`${ssh}: ${message}`),
    warn: (message) => progress.warn(`${ssh}: ${message}`),
  };
}

/** Shows the progress of a command on a host as this one's own. */
export function relayed(progress: Progress, timeout: number): Call {
  const onLine = (line: string): void =>
    line.startsWith('warning: ')
      ? progress.warn(line.slice('warning: '.length))
      : progress.step(line.replace(/^\[ *[\d.]+s\] /, ''));
  return { onLine, timeout };
}

async function aliasesOf({ hostname }: Target): Promise<string[]> {
  const found = await lookup(hostname, { all: true }).catch(() => []);
  return [hostname, hostname.replace(/\..*/, ''), ...found.map(({ address }) => address)];
}

/** Each connection goes into `connections` as it is made, for the caller to close. */
export async function reachAll(
  { hosts }: Fleet,
  { scratch, ssh, progress }: { scratch: string; ssh: SshOptions; progress: Progress },
  connections: Map<Host, Connection>,
): Promise<Pick<Situation, 'reached' | 'unreached'>> {
  const all = await mapAtMost(LOGINS_AT_ONCE, hosts, async (host) => {
    const target = await targetOf(host.ssh, ssh);
    try {
      const connection = await connect(target, join(scratch, String(hosts.indexOf(host))), ssh);
      connections.set(host, connection);
      const answer = await connection.call('survey', relayed(progressOf(host, progress), 32 * MINUTE));
      return { host, facts: parseSurvey(answer, Date.now()) };
    } catch (error) {
      return { host, error: failureOf(error), aliases: await aliasesOf(target) };
    }
  });
  return {
    reached: all.flatMap((each): Reached[] => (each.facts ? [each] : [])),
    unreached: all.flatMap((each) => (each.error ? [each] : [])),
  };
}

export interface Guide {
  readonly job: Job;
  /** The ids of tokens that an earlier run could not end. */
  readonly leftTokens: readonly string[];
}

const tokensSchema = z.object({
  tokens: z.array(z.object({ id: z.string().regex(/^\w+$/), state: z.string(), description: z.string().optional() })),
});

/** The first server whose API answers. Undefined if no server has been finished yet. */
export async function findGuide(jobs: readonly Job[]): Promise<Guide | undefined> {
  const faults: string[] = [];
  for (const job of jobs.filter(({ facts }) => facts.membership?.node.role === 'server' && !facts.unfinished)) {
    try {
      const { tokens } = tokensSchema.parse(JSON.parse(await job.connection.call('tokens')));
      const left = tokens.filter(({ state, description }) => state === 'valid' && description === TOKEN_NOTE);
      return { job, leftTokens: left.map(({ id }) => id) };
    } catch (error) {
      faults.push(faultOf(job.host, `its API does not answer: ${messageOf(error)}`, 'Run "holdfast doctor" there.'));
    }
  }
  refuse(faults);
  return undefined;
}

/** Passes the warnings on, and gives the failures. */
function faultsIn({ checks }: Inspection, { host, progress }: Job): string[] {
  return checks.flatMap(({ name, status, problems }) =>
    problems.flatMap(({ severity, message, fix }) => {
      if (status === 'failed' && severity === 'failure') {
        return [faultOf(host, `${name}: ${message}`, `${fix}\nTo waive it, add ${name} to preflight.ignore.`)];
      }
      if (status !== 'waived') {
        progress.warn(`${name}: ${message}. ${fix}`);
      }
      return [];
    }),
  );
}

/** Brings the release to each host that init or join will run on, and throws with all that would stop either. */
export async function checkNewcomers(
  jobs: readonly Job[],
  { plan, situation, guide, supplies }: { plan: Plan; situation: Situation; guide?: Job; supplies: Supplies },
): Promise<void> {
  const coming = jobs.filter(({ action }) => action === 'init' || action === 'join');
  const results = await mapAtMost(HOSTS_AT_ONCE, coming, async (job) => {
    const { host, facts, connection, progress } = job;
    try {
      await supplies.requireFitBundle(job);
      job.stage = await supplies.stage(connection, job, progress);
      if (facts.membership) {
        return { faults: [] };
      }
      progress.step('Running preflight');
      const question: Question = {
        role: host.role,
        own: fileText(host.settings),
        start: fileText(situation.fleet.settings ?? {}),
        cluster: plan.cluster?.cluster,
        server: guide?.facts.membership?.node.address,
      };
      const answer = await connection.call('inspect', { lines: [job.stage, JSON.stringify(question)] });
      const inspection = JSON.parse(answer) as Inspection;
      job.name = inspection.name;
      const newcomer: Newcomer = { host, facts, name: inspection.name, address: inspection.address };
      return { newcomer, faults: faultsIn(inspection, job) };
    } catch (error) {
      return { faults: [faultOf(host, messageOf(error), failureOf(error).fix)] };
    }
  });
  const newcomers = results.flatMap(({ newcomer }) => newcomer ?? []);
  const own = results.flatMap(({ faults }) => faults);
  refuse(own.length > 0 ? own : faultsOfNewcomers(newcomers, plan, situation));
}
