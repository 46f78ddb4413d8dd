// The changes, each of which can be cut short and made again. A host's failure is kept in its job.
import * as z from 'zod';
import { mapAtMost } from '../../base/concurrency.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { silent } from '../../base/progress.ts';
import { HOUR } from '../../base/time.ts';
import { WHOLE_CLUSTER } from '../../runtime/config/cluster-spec.ts';
import type { Role } from '../../runtime/state.ts';
import type { Settings } from './file.ts';
import { failureOf, HOSTS_AT_ONCE, type Job, relayed } from './prepare.ts';
import { OWN_FILE } from './script.ts';
import { sendFile } from './stage.ts';
import { fileText } from './survey.ts';

/** Commands on a host give up by themselves, and ssh notices a dead host. This bounds the rest. */
const PATIENCE = 6 * HOUR;

export function hasFailed({ outcome }: Job): boolean {
  return outcome instanceof Failure;
}

async function attempt(job: Job, work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    job.outcome = failureOf(error);
    job.progress.step(`Failed: ${messageOf(error).split('\n')[0]}`);
    return false;
  }
}

/** Gives whether all went well. None is begun after a failure. */
async function inTurn(jobs: readonly Job[], work: (job: Job) => Promise<unknown>): Promise<boolean> {
  for (const job of jobs) {
    if (!(await attempt(job, () => work(job)))) {
      return false;
    }
  }
  return true;
}

function encoded(settings: Settings): string {
  return Buffer.from(fileText(settings)).toString('base64');
}

/** Gives hosts their config files and, in an air gap, their components. */
export async function supply(jobs: readonly Job[], shared: Settings | undefined): Promise<void> {
  await mapAtMost(HOSTS_AT_ONCE, jobs, (job) =>
    attempt(job, async () => {
      const { host, facts, connection, stage = '', progress } = job;
      // A host that joins gets the top-level config from the cluster.
      const start = shared && job.action === 'init' ? encoded(shared) : '';
      await connection.call('place', { lines: [encoded(host.settings), start] });
      if (host.bundle !== undefined && !facts.membership) {
        progress.step('Bringing the components');
        await sendFile(connection, host.bundle, `${stage}/bundle`, progress);
        await connection.call('fetch', { lines: [stage], ...relayed(progress, PATIENCE) });
      }
    }),
  );
}

async function enrol(job: Job, verb: 'init' | 'join', ...token: string[]): Promise<void> {
  await job.connection.call(verb, { lines: [job.stage ?? '', ...token], ...relayed(job.progress, PATIENCE) });
  job.outcome = 'done';
  job.progress.step(`${job.name} is a ${job.host.role}, and Ready`);
}

export async function found(job: Job): Promise<boolean> {
  return !hasFailed(job) && attempt(job, () => enrol(job, 'init'));
}

/** Each role gets one token, for just these hosts and for as long as they take. */
export async function joinAll(jobs: readonly Job[], guide: Job): Promise<void> {
  const joinAs = async (role: Role): Promise<void> => {
    const joining = jobs.filter((job) => job.host.role === role && !hasFailed(job));
    if (joining.length === 0) {
      return;
    }
    await attempt(guide, async () => {
      const session = await guide.connection.hold('token', { lines: [role, String(joining.length)] });
      const { token, id } = z.object({ token: z.string(), id: z.string() }).parse(JSON.parse(session.answer));
      const join = (job: Job): Promise<void> => enrol(job, 'join', token);
      // etcd takes in one member at a time, and one that fails may have cost it its spare vote.
      await (role === 'server'
        ? inTurn(joining, join)
        : mapAtMost(HOSTS_AT_ONCE, joining, (job) => attempt(job, () => join(job))));
      if (!(await session.end())) {
        throw new Failure(`the join token ${id} could not be ended`, {
          fix: 'The next run ends it, or else its expiry.',
        });
      }
    });
  };
  await Promise.all([joinAs('server'), joinAs('worker')]);
}

function manifestOf(spec: Settings): string {
  return JSON.stringify({
    apiVersion: 'holdfast.dev/v1',
    kind: 'ClusterConfig',
    metadata: { name: WHOLE_CLUSTER },
    spec,
  });
}

const appliedSchema = z.object({
  objects: z.tuple([z.object({ result: z.string(), dropped: z.array(z.string()).default([]) })]),
  pools: z.array(z.object({ needsDowntime: z.boolean().optional() })),
});

/** Has a server judge the spec. `result` is what applying it would do to the object, such as "unchanged". */
export async function checkSpec(
  guide: Job,
  spec: Settings,
): Promise<{ result: string; dropped: string[]; needsDowntime: boolean }> {
  const answer = await guide.connection.call('checkConfig', { lines: [manifestOf(spec)] });
  const { objects, pools } = appliedSchema.parse(JSON.parse(answer));
  return { ...objects[0], needsDowntime: pools.some(({ needsDowntime }) => needsDowntime) };
}

/** What would restart where, in the server's words. */
export function previewSpec(guide: Job, spec: Settings): Promise<string> {
  return guide.connection.call('previewConfig', { lines: [manifestOf(spec)] });
}

export async function applySpec(server: Job, spec: Settings, acceptDowntime: boolean, quiet: boolean): Promise<void> {
  const lines = [acceptDowntime ? '--accept-downtime' : '', manifestOf(spec)];
  await server.connection.call('applyConfig', { lines, ...relayed(quiet ? silent : server.progress, PATIENCE) });
}

/** Leaves the top-level config to the ClusterConfig alone. The two say the same, so nothing restarts. */
export async function dropStartFiles(jobs: readonly Job[]): Promise<void> {
  await inTurn(jobs, ({ connection }) => connection.call('dropStart', { timeout: PATIENCE }));
}

/** Workers come first, so that a bad value is met where it costs least. */
export async function reconfigure(jobs: readonly Job[]): Promise<void> {
  const ordered = (['worker', 'server'] as const).flatMap((role) => jobs.filter(({ host }) => host.role === role));
  await inTurn(ordered, async (job) => {
    job.progress.step(`Changing ${OWN_FILE}, and reloading`);
    await job.connection.call('reconfigure', {
      lines: [encoded(job.host.settings)],
      ...relayed(job.progress, PATIENCE),
    });
    job.outcome = 'done';
  });
}
