// One run, from first contact to the kubeconfig. Nothing is remembered between runs: the hosts say how far the last came.
import * as z from 'zod';
import { findProgram, searchPath } from '../../base/command.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import { withScratchFolder } from '../../base/scratch.ts';
import { monotonic, SECOND, sleep } from '../../base/time.ts';
import { clusterSettingsOf } from '../../model/config/schema.ts';
import { questionOfDropping, WHOLE_CLUSTER } from '../../runtime/config/cluster-spec.ts';
import * as change from './change.ts';
import { type Fleet, faultOf, type Host, refuse } from './file.ts';
import { type Output, provideKubeconfig, setAsideOther } from './kubeconfig.ts';
import { type Plan, planFleet, versionsKept } from './plan.ts';
import { checkNewcomers, failureOf, findGuide, type Guide, type Job, progressOf, reachAll } from './prepare.ts';
import { type FleetResult, hostResults, unlistedIn, unreadyIn } from './result.ts';
import type { Connection, SshOptions } from './ssh.ts';
import { requireBundles, Supplies } from './stage.ts';

export interface Order {
  readonly fleet: Fleet;
  readonly output: Output;
  readonly dryRun: boolean;
  readonly adopt: boolean;
  readonly acceptDowntime: boolean;
  readonly ssh: SshOptions;
  readonly progress: Progress;
  /** Returns only if the user agrees. */
  confirm(question: string): Promise<void>;
}

interface Prepared {
  readonly plan: Plan;
  readonly jobs: readonly Job[];
  readonly guide: Guide | undefined;
  /** What the file's top-level config does to the ClusterConfig. */
  readonly clusterConfig: string | undefined;
}

async function prepare(order: Order, scratch: string, connections: Map<Host, Connection>): Promise<Prepared> {
  const { fleet, output, adopt, ssh, progress } = order;
  progress.step(`Looking at ${fleet.hosts.length === 1 ? 'the host' : `${fleet.hosts.length} hosts`}`);
  const seen = await reachAll(fleet, { scratch, ssh, progress }, connections);
  const situation = { ...seen, fleet, adopt, earlier: output.earlier };
  const plan = planFleet(situation);
  const jobs = plan.steps.flatMap((step): Job[] => {
    const connection = connections.get(step.host);
    const name = step.facts.membership?.node.name;
    return connection ? [{ ...step, connection, name, progress: progressOf(step.host, progress) }] : [];
  });
  const guide = await findGuide(jobs);
  if (!guide && !jobs.some(({ action }) => action === 'init')) {
    refuse(['no server that could be reached has finished joining the cluster']);
  }
  versionsKept(fleet, plan).forEach(progress.warn);
  await checkNewcomers(jobs, { plan, situation, guide: guide?.job, supplies: new Supplies(scratch) });
  if (!guide || !fleet.spec) {
    return { plan, jobs, guide, clusterConfig: fleet.spec && 'created' };
  }
  const { result, dropped, needsDowntime } = await change.checkSpec(guide.job, fleet.spec).catch((error: unknown) => {
    const message = faultOf(guide.job.host, `it refuses the top-level config: ${messageOf(error)}`);
    throw new Failure(message, { cause: error, fix: 'Nothing was changed.' });
  });
  if (needsDowntime && !order.acceptDowntime && !order.dryRun && !guide.job.facts.hasStartFile) {
    throw new Failure(
      'the changed top-level config takes the API down for a moment, since too few servers can stand in',
      {
        fix: 'Nothing was changed. To go ahead, pass --accept-downtime.',
      },
    );
  }
  if (dropped.length > 0 && !order.dryRun) {
    await order.confirm(questionOfDropping(WHOLE_CLUSTER, dropped));
  }
  return { plan, jobs, guide, clusterConfig: result };
}

/** Also waits for an unchanged spec, whose roll-out a killed run may have left under way. Gives what went wrong. */
async function rollOut(order: Order, prepared: Prepared, server: Job, isNew: boolean): Promise<string[]> {
  const { fleet, acceptDowntime, progress } = order;
  const isUnchanged = prepared.clusterConfig === 'unchanged';
  if (!fleet.spec || (isUnchanged && !isNew && prepared.plan.away.length > 0)) {
    return [];
  }
  progress.step(
    isUnchanged
      ? 'Seeing that the ClusterConfig has reached every node'
      : 'Applying the top-level config as the ClusterConfig',
  );
  // A cluster that is still being founded has no users to disturb.
  const failure = await change
    .applySpec(server, fleet.spec, acceptDowntime || isNew, isNew || isUnchanged)
    .catch(failureOf);
  return failure
    ? [[`the ClusterConfig is not in force: ${failure.message}`, failure.fix ?? []].flat().join('\n')]
    : [];
}

/** Gives the faults that are no single host's. */
async function carryOut(order: Order, prepared: Prepared, server: Job): Promise<string[]> {
  const { plan, jobs, guide, clusterConfig } = prepared;
  const { settings } = order.fleet;
  const coming = jobs.filter(({ stage }) => stage !== undefined);
  // Those that have a Node already come before the roll-out, which would wait for them.
  const begun = coming.filter(({ action, facts }) => action === 'init' || facts.membership);
  const fresh = coming.filter((job) => !begun.includes(job));
  for (const id of guide?.leftTokens ?? []) {
    await server.connection.call('revoke', { lines: [id] });
  }
  await change.supply(guide ? begun : coming, settings);
  for (const job of begun.filter(({ action }) => action === 'init')) {
    if (!(await change.found(job))) {
      return [];
    }
  }
  await change.joinAll(
    begun.filter(({ action }) => action === 'join'),
    server,
  );

  const isNew = !guide || jobs.some(({ facts }) => facts.hasStartFile);
  const faults = await rollOut(order, prepared, server, isNew);
  // A roll-out that an earlier run left halted must not keep a host from being added or mended.
  if (faults.length > 0 && (isNew || clusterConfig !== 'unchanged')) {
    return faults;
  }

  await change.supply(guide ? fresh : [], settings);
  await Promise.all([
    change.joinAll(fresh, server),
    change.dropStartFiles(
      jobs.filter(({ action, facts, stage }) => (stage ? settings && action === 'init' : facts.hasStartFile)),
    ),
  ]);

  const changing = jobs.filter(({ action }) => action === 'reconfigure');
  const lacking = [...plan.away, ...jobs.filter(change.hasFailed)].find(({ host }) => host.role === 'server');
  if (lacking && changing.length > 0) {
    return [...faults, `no host's own config is changed while the server ${lacking.host.ssh} is in trouble`];
  }
  await change.reconfigure(changing);
  return faults;
}

const nodesSchema = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string() }),
      status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]) }),
    }),
  ),
});

async function readyNodes({ connection }: Job): Promise<string[]> {
  return nodesSchema
    .parse(JSON.parse(await connection.call('nodes')))
    .items.filter(({ status }) => status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True'))
    .map(({ metadata }) => metadata.name);
}

/** A kubelet that has just restarted may call its Node not Ready until its next report. */
const SETTLE = 30 * SECOND;

async function readyOnceSettled(fleet: Fleet, { plan, jobs }: Prepared, server: Job): Promise<string[]> {
  const deadline = monotonic() + SETTLE;
  for (;;) {
    const ready = await readyNodes(server);
    const unready = unreadyIn(hostResults(fleet, plan, jobs, { dryRun: false, ready }), fleet);
    if (!unready.some(({ result }) => result === 'done') || monotonic() > deadline) {
      return ready;
    }
    await sleep(2 * SECOND);
  }
}

async function run(order: Order, prepared: Prepared): Promise<FleetResult> {
  const { fleet, dryRun, progress } = order;
  const { plan, jobs, guide, clusterConfig } = prepared;
  const server = guide?.job ?? jobs.find(({ action }) => action === 'init');
  const cluster = plan.cluster?.cluster.clusterName ?? clusterSettingsOf(fleet.config).clusterName;
  const known = { dryRun, cluster, clusterConfig, unlisted: unlistedIn(plan, jobs) };
  if (dryRun || !server) {
    const spec = clusterConfig === 'unchanged' ? undefined : fleet.spec;
    const preview = guide && spec && (await change.previewSpec(guide.job, spec));
    return { ...known, hosts: hostResults(fleet, plan, jobs, { dryRun }), preview, faults: [] };
  }
  const output = await setAsideOther(order.output, plan.cluster, progress);
  const faults = await carryOut(order, prepared, server);
  if (!guide && change.hasFailed(server)) {
    return { ...known, hosts: hostResults(fleet, plan, jobs, { dryRun }), faults };
  }
  const servers = jobs.filter(({ host }) => host.role === 'server');
  const source = {
    connection: server.connection,
    addresses: servers.flatMap(({ facts }) => facts.membership?.node.address ?? []),
    hasNewServer: servers.some(({ action, outcome }) => action === 'join' && outcome === 'done'),
  };
  const noted = (what: string) => (error: unknown) => {
    faults.push(faultOf(server.host, `${what}: ${messageOf(error)}`));
    return undefined;
  };
  const [ready, kubeconfig] = await Promise.all([
    readyOnceSettled(fleet, prepared, server).catch(noted('it cannot say which nodes are Ready')),
    provideKubeconfig(output, fleet, source).then(() => output.destination.path, noted('no kubeconfig')),
  ]);
  return { ...known, hosts: hostResults(fleet, plan, jobs, { dryRun, ready }), kubeconfig, faults };
}

/** Throws only while nothing has been changed. Later faults are in the result. */
export async function applyFleet(order: Order): Promise<FleetResult> {
  if (!(await findProgram('ssh', searchPath()))) {
    throw new Failure('ssh is not installed', { fix: "Install OpenSSH's client." });
  }
  await requireBundles(order.fleet.hosts);
  // Not in TMPDIR, which on macOS leaves too little of the 104 bytes that a socket's path may have.
  return withScratchFolder('/tmp/holdfast-fleet-', async (scratch) => {
    const connections = new Map<Host, Connection>();
    try {
      return await run(order, await prepare(order, scratch, connections));
    } finally {
      await Promise.all([...connections.values()].map((connection) => connection.close()));
    }
  });
}
