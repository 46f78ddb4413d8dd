// Ends a node's containers as the kubelet ends those of a deleted pod, without the kubelet.
import { type Container, type Cri, isSandbox } from '../../../base/clients/cri.ts';
import { messageOf } from '../../../base/errors.ts';
import { formatDuration, monotonic, SECOND, withDeadline } from '../../../base/time.ts';
import { nodeApi } from '../../../runtime/clients.ts';
import { untilGone } from '../hang.ts';
import { signalProcess } from '../vitals.ts';
import { type Counted, nameOf } from './census.ts';
import { runPreStop } from './pre-stop.ts';
import { GRACE_LIMITS, learnPrecedence, type Precedence } from './precedence.ts';
import { stopGracefully } from './remedies.ts';

export interface Termination {
  readonly cri: Cri;
  readonly counted: readonly Counted[];
  complain(problem: string): void;
}

export interface PodPlan {
  readonly critical: boolean;
  /** The containers of a turn stop together: first the main ones, then each sidecar, from the last to the first. */
  readonly turns: readonly (readonly Container[])[];
}

/** What the kubelet leaves a container whose hook, or whose wait for its turn, has used up the grace period. */
const LAST_CHANCE = 2 * SECOND;
const API_PATIENCE = 2 * SECOND;

export function planPods(running: readonly Container[], known: readonly Precedence[]): PodPlan[] {
  const containers = running.filter((container) => !isSandbox(container));
  const pods = new Map(containers.map(({ pod }) => [pod.uid, pod]));
  return [...pods.values()].map(({ uid, namespace }) => {
    const guess = { critical: namespace === 'kube-system', sidecars: [] as string[] };
    const { critical, sidecars } = known.find((entry) => entry.uid === uid) ?? guess;
    const own = containers.filter(({ pod }) => pod.uid === uid);
    const main = own.filter(({ name }) => !sidecars.includes(name));
    const later = sidecars.map((sidecar) => own.filter(({ name }) => name === sidecar)).reverse();
    return { critical, turns: [main, ...later] };
  });
}

/** Stops the ordinary pods together, and then the critical ones, which the others may need to the end. */
export async function terminatePods(job: Termination, running: readonly Container[]): Promise<void> {
  const api = nodeApi('kubelet-client');
  const pods = running.filter(isSandbox).map(({ pod }) => pod);
  const plans = planPods(running, await learnPrecedence(api, pods, AbortSignal.timeout(API_PATIENCE)));
  api.close();
  for (const critical of [false, true]) {
    const limit = critical ? GRACE_LIMITS.critical : GRACE_LIMITS.ordinary;
    await Promise.all(plans.filter((plan) => plan.critical === critical).map((plan) => terminatePod(job, plan, limit)));
  }
}

/** All of a pod's hooks begin at once. Only the stop signals wait their turn. */
async function terminatePod(job: Termination, { turns }: PodPlan, limit: number): Promise<void> {
  let earlier: Promise<unknown> = Promise.resolve();
  for (const turn of turns) {
    const before = earlier;
    earlier = Promise.all([before, ...turn.map((container) => terminate(job, container, limit, before))]);
  }
  await earlier;
}

async function terminate(job: Termination, container: Container, limit: number, turn: Promise<unknown>): Promise<void> {
  const grace = Math.min(container.grace, limit);
  const end = monotonic() + grace;
  const entry = job.counted.find((each) => each.container.id === container.id);
  const complain = (problem: string): void => job.complain(`${nameOf(container)}: ${problem}`);
  if (entry && !entry.process) {
    return;
  }
  if (container.preStop && grace > 0) {
    const over = new AbortController();
    await withDeadline({ what: 'it', timeout: grace }, () => {
      // A container that ends during its hook leaves nothing to wait for.
      const exit = entry?.process ? [untilGone([entry.process], Number.POSITIVE_INFINITY, over.signal)] : [];
      return Promise.race([runPreStop(job.cri, container, grace, over.signal), ...exit]);
    }).catch((error: unknown) => complain(`its preStop hook failed: ${messageOf(error)}`));
    over.abort();
  }
  await turn;
  const left = Math.max(end - monotonic(), Math.min(grace, LAST_CHANCE));
  if (entry?.process) {
    await stopGracefully(job.cri, entry, left);
    // Its shim may be past doing this.
    signalProcess(entry.process, 'SIGKILL');
  } else {
    await job.cri.stopContainer(container.id, left).catch((error: unknown) => complain(messageOf(error)));
  }
  if (container.grace > limit && monotonic() >= end) {
    complain(`its grace period of ${formatDuration(container.grace)} was cut to ${formatDuration(limit)}`);
  }
}
