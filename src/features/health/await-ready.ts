// For commands: the daemon itself must not reach this file.
import * as z from 'zod';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Node } from '../../base/clients/kubernetes-types.ts';
import { lastJournalLines, showUnits } from '../../base/clients/systemd.ts';
import { Failure, messageOf, succeeds } from '../../base/errors.ts';
import { liveProcess } from '../../base/proc.ts';
import type { Progress } from '../../base/progress.ts';
import { waitFor } from '../../base/retry.ts';
import { formatDuration, MINUTE, monotonic, SECOND, sleep } from '../../base/time.ts';
import { isFault, type Problem } from '../../model/problems.ts';
import { DAEMON_UNIT } from '../../model/program.ts';
import type { ProgramState } from '../../model/program-state.ts';
import { nodeApi } from '../../runtime/clients.ts';
import { NODES } from '../../runtime/nodes.ts';
import type { AnswerOf } from '../../runtime/routes/call.ts';
import { callDaemon } from '../../runtime/routes/call-daemon.ts';
import { statusWith } from '../../runtime/routes/common.ts';
import type { NodeState } from '../../runtime/state.ts';
import { restartUnits } from '../../runtime/units.ts';
import { type Effort, Wait } from './patience.ts';
import { readVitals } from './vitals.ts';

/** With the keys that say how far a node has come. */
const nodeStatus = statusWith({
  images: z.object({ imported: z.boolean(), problems: z.array(z.string()) }),
  etcdJoin: z.string().optional(),
  certificateProblem: z.string().optional(),
});

type Status = AnswerOf<typeof nodeStatus>;

/** How long the same thing may be waited for while the node has nothing to do. */
const PATIENCE = { usual: 3 * MINUTE, etcdJoin: 20 * MINUTE };
const TOLD = { first: 5 * SECOND, every: 30 * SECOND };
/** For one question. An answer that is never waited for would hide all progress. */
const ANSWER = { timeout: 20 * SECOND };
/** A daemon that is seen in this many runs is in a crash loop. */
const DAEMON_RUNS = 4;

/** Without these two, the first "kubectl run" would be refused, or would get no DNS. */
const DEFAULT_ACCOUNT = '/api/v1/namespaces/default/serviceaccounts/default';
const DNS_SERVICE = '/api/v1/namespaces/kube-system/services/kube-dns';

interface Obstacle {
  readonly what: string;
  readonly patience: number;
  /** Set when it is in the API. */
  readonly lack?: Lack | undefined;
}

interface Current {
  readonly kind: string;
  readonly patience: number;
  readonly wait: Wait;
  tellAfter: number;
}

/** Returns once the old daemon, if there is one, can no longer answer. `awaitReady` follows the new one's start. */
export async function restartDaemon(oldPid: number | undefined): Promise<void> {
  await restartUnits([DAEMON_UNIT], { wait: false }).catch(async (cause: unknown) => {
    throw await daemonFailure(cause);
  });
  const options = { what: 'the old daemon to stop', timeout: PATIENCE.usual, interval: 25 };
  await waitFor(options, async () => !oldPid || !(await liveProcess(oldPid)));
}

/** Follows the daemon until every program answers and the Node is Ready. A program that will not start ends it at once. */
export async function awaitReady(state: NodeState, progress: Progress): Promise<void> {
  const { node, cluster } = state;
  const api = nodeApi(node.role === 'server' ? 'daemon' : 'kubelet-client');
  const announced = new Set<string>();
  const named = new Set<string>();
  const nameFaults = (status: Status | undefined): void => {
    for (const { id, message, fix } of faultsIn(status).filter(({ id }) => !named.has(id))) {
      named.add(id);
      progress.warn(`${message}. ${fix}`);
    }
  };
  const daemonRuns = new Set<string>();
  let programs: Status['programs'] = [];
  let current: Current | undefined;
  for (;;) {
    const status = await callDaemon(nodeStatus, {}, ANSWER).catch(() => undefined);
    programs = status?.programs ?? programs;
    for (const program of status?.programs ?? []) {
      await requireNotFailing(program, programs);
      if (program.phase === 'ready' && !announced.has(program.name)) {
        announced.add(program.name);
        progress.step(`${program.name} is ready`);
      }
    }
    if (status?.retired) {
      throw new Failure(`this node no longer serves: ${status.retired}`, {
        fix: 'See "holdfast status", which says how to keep its data before it joins again.',
      });
    }
    const obstacle = status
      ? await findObstacle(status, lacksInApi(state, status, api))
      : { what: 'the daemon', patience: PATIENCE.usual };
    if (!obstacle) {
      status?.images.problems.forEach(progress.warn);
      nameFaults(status);
      const ending = cluster.network === 'none' ? 'runs, and is Ready once a CNI is installed' : 'is Ready';
      progress.step(`The node ${node.name} ${ending}`);
      api.close();
      return;
    }
    const [kind = ''] = obstacle.what.split(':');
    // A daemon that misses one answer does not begin the wait for something else anew.
    if (!current || (status && kind !== current.kind)) {
      current = { kind, patience: obstacle.patience, wait: new Wait(monotonic()), tellAfter: TOLD.first };
    }
    const { wait } = current;
    if (wait.wantsLook(monotonic())) {
      const daemon = await lookAtDaemon(daemonRuns);
      wait.look(await readEffort([daemon, ...programs.map(({ pid }) => pid)]), monotonic());
    }
    const waited = wait.lasted(monotonic());
    if (wait.isOver(current.patience, monotonic())) {
      throw status ? await stalled(obstacle, waited, status) : await daemonFailure();
    }
    if (waited > current.tellAfter) {
      const still = `Still waiting after ${formatDuration(waited)}${wait.isBusy ? ', on a busy host,' : ''}`;
      progress.step(`${current.tellAfter === TOLD.first ? 'Waiting' : still} for ${obstacle.what}`);
      current.tellAfter = waited + TOLD.every;
    }
    if (waited > TOLD.first) {
      nameFaults(status);
    }
    progress.detail(`waiting for ${obstacle.what}`);
    await pause(obstacle, waited);
  }
}

/** Gives the daemon's pid, and throws once it has ended too often. A systemd that is slow to say is asked again later. */
async function lookAtDaemon(runs: Set<string>): Promise<number | undefined> {
  const [unit] = await showUnits([DAEMON_UNIT]).catch(() => []);
  if (unit?.invocation && runs.add(unit.invocation).size >= DAEMON_RUNS) {
    throw await daemonFailure();
  }
  return unit?.pid;
}

async function readEffort(pids: readonly (number | undefined)[]): Promise<Effort> {
  const read = async (pid: number) => [pid, await readVitals(pid, monotonic())] as const;
  return new Map(await Promise.all(pids.filter((pid) => pid !== undefined).map(read)));
}

function faultsIn(status: Status | undefined): Problem[] {
  return status?.problems.filter(isFault) ?? [];
}

async function requireNotFailing({ name, phase, reason, log }: ProgramState, all: Status['programs']): Promise<void> {
  // A new cluster's API server starts beside etcd, and ends each time that it has waited 20 s for it.
  const lacksEtcd = name === 'kube-apiserver' && all.some((each) => each.name === 'etcd' && each.phase === 'starting');
  if (phase === 'crash-looping' && !lacksEtcd) {
    throw new Failure(`${name} will not start: ${reason}${await quoted(log)}`, {
      fix: `Mend the cause and run this command again; "holdfast logs ${name}" shows more.`,
    });
  }
}

/** What the API still lacks, if anything. */
type Lack = () => Promise<string | undefined>;

async function findObstacle(status: Status, lacks: readonly Lack[]): Promise<Obstacle | undefined> {
  if (status.etcdJoin) {
    return { what: `a vote in etcd: ${status.etcdJoin}`, patience: PATIENCE.etcdJoin };
  }
  const what = lackOnHost(status);
  if (what !== undefined) {
    return { what, patience: PATIENCE.usual };
  }
  const found = await Promise.all(
    lacks.map((lack) => lack().catch((error: unknown) => `the API: ${messageOf(error)}`)),
  );
  const first = found.findIndex((each) => each !== undefined);
  return first < 0 ? undefined : { what: found[first] ?? '', patience: PATIENCE.usual, lack: lacks[first] };
}

function lackOnHost({ programs, images, certificateProblem }: Status): string | undefined {
  if (programs.length === 0) {
    return `the certificates: ${certificateProblem ?? 'being checked'}`;
  }
  const program = programs.find(({ phase }) => phase !== 'ready');
  if (program) {
    return `${program.name}: ${program.reason.replace(/^waiting for /, 'it needs ') || program.phase}`;
  }
  return images.imported ? undefined : `the images: ${images.problems[0] ?? 'being imported'}`;
}

function lacksInApi({ node, cluster }: NodeState, { addOns = [] }: Status, api: Kubernetes): Lack[] {
  const readiness: Lack = async () => {
    const conditions = (await api.get<Node>(`${NODES}/${node.name}`, ANSWER)).status?.conditions;
    const { status, message = 'the kubelet has not reported yet' } =
      conditions?.find(({ type }) => type === 'Ready') ?? {};
    // With "network: none" a node stays NotReady until a CNI is installed, which can only be done after this returns.
    const onlyLacksCni = cluster.network === 'none' && /^container runtime network not ready/.test(message);
    return status === 'True' || onlyLacksCni ? undefined : `the Node: ${message}`;
  };
  const presence =
    (path: string): Lack =>
    async () =>
      (await api.find(path, ANSWER)) ? undefined : "the cluster's first objects: being created";
  const hasDns = !addOns.some(({ id, state }) => id === 'dns' && state === 'off');
  const first = node.role === 'server' ? [DEFAULT_ACCOUNT, ...(hasDns ? [DNS_SERVICE] : [])] : [];
  return [readiness, ...first.map(presence)];
}

/** Every question costs the starting programs some CPU, so only the one thing that is missing is asked for often. */
async function pause({ lack }: Obstacle, waited: number): Promise<void> {
  if (waited > TOLD.first) {
    await sleep(250);
  } else if (lack) {
    const options = { what: 'the API', timeout: 500, interval: 40, tolerate: () => true };
    await succeeds(waitFor(options, async () => (await lack()) === undefined));
  } else {
    await sleep(100);
  }
}

async function stalled({ what }: Obstacle, lasted: number, status: Status): Promise<Failure> {
  const log = status.programs.find(({ phase }) => phase !== 'ready')?.log ?? [];
  const faults = faultsIn(status).map(({ message, fix }) => `\n  ${message}. ${fix}`);
  const waited = `after ${formatDuration(lasted)}, still waiting for ${what}`;
  return new Failure(`${waited}${faults.join('')}${await quoted(log)}`, {
    fix: 'The daemon keeps trying. See "holdfast doctor", then run this command again.',
  });
}

async function daemonFailure(cause?: unknown): Promise<Failure> {
  const log = await lastJournalLines({ unit: DAEMON_UNIT, lines: 10 }).catch(() => []);
  return new Failure(`the holdfast daemon will not start${await quoted(log)}`, {
    cause,
    fix: 'See "journalctl -u holdfast".',
  });
}

async function quoted(log: readonly string[]): Promise<string> {
  if (log.length === 0) {
    return '';
  }
  const { describeCause } = await import('../explain/analysis.ts');
  const cause = describeCause(log);
  const lines = log.map((line) => `  ${line.slice(0, 400)}`);
  return ['', 'Its last lines:', ...lines, ...(cause ? [`The likely cause: ${cause}`] : [])].join('\n');
}
