import { SERVER_POOL } from '../../../model/resources.ts';
import { type Disruption, interruptsServer } from '../config/disruption.ts';
import type { Pool } from '../resources/pool.ts';
import { isDeaf, isLost } from './absence.ts';
import type { Machine } from './machines.ts';
import type { PoolPlan } from './planner.ts';

/** Settings that a node of some pool is trying, or has failed with. */
export interface Doubt {
  readonly pool: string;
  readonly keys: readonly string[];
  readonly waitingFor: string;
}

/** `planned` is what this pass has decided for the pool, which its objects do not show yet. */
export function settingsInDoubt(
  { metadata: { name: pool }, status }: Pool,
  machines: readonly Machine[],
  cost: (from: string | undefined, to: string | undefined) => Disruption,
  planned?: { readonly plan: Pick<PoolPlan, 'actions' | 'halt'>; readonly target: string | undefined },
): Doubt[] {
  const ordered = new Set(planned?.plan.actions.filter(({ type }) => type === 'order').map(({ node }) => node));
  const trying = machines.flatMap((machine) => {
    const { name, record } = machine;
    const standing = isLost(machine) || isDeaf(machine) ? undefined : record.spec.order?.config;
    const to = ordered.has(name) ? planned?.target : standing;
    const waitingFor = `${name}, which tries the same settings in pool ${pool}`;
    return to ? [{ from: record.status?.config, to, waitingFor }] : [];
  });
  const halt = planned ? planned.plan.halt : status?.halt;
  const waitingFor = `the halt of pool ${pool} to be lifted: ${halt?.node} failed with the same settings`;
  const halted = halt
    ? [{ from: status?.history?.find((name) => name !== halt.config), to: halt.config, waitingFor }]
    : [];
  return [...halted, ...trying].map((each) => ({
    pool,
    keys: cost(each.from, each.to).settings?.keys ?? [],
    waitingFor: each.waitingFor,
  }));
}

export interface OtherPools {
  readonly doubts?: readonly Doubt[];
  readonly serverCount: number;
  /** The plan of the servers' pool, which is made first. */
  readonly servers: Pick<PoolPlan, 'progress' | 'busy' | 'halt'> | undefined;
  /** Whether a node's config lacks the release of holdfast that this pool's target has. */
  readonly lacksRelease: (node: string) => boolean;
  /** Asked only when the turn is what the pool lacks, since a pool that is waited for may give way. */
  readonly whyNotItsTurn?: (cost: Disruption) => string | undefined;
  /** Of every pool. */
  readonly machines: readonly Machine[];
}

/** What the other pools make a change of this cost wait for, if anything. */
export function heldByOtherPools(
  pool: string,
  cost: Disruption,
  { serverCount, servers, machines, lacksRelease, doubts = [], whyNotItsTurn }: OtherPools,
): string | undefined {
  // Or a bad value in the whole cluster's ClusterConfig would reach a node in each pool.
  const doubt = doubts.find((each) => each.pool !== pool && each.keys.some((key) => cost.settings?.keys.includes(key)));
  if (doubt) {
    return doubt.waitingFor;
  }
  // While the API is away, a worker that checks its own update would take the blame and roll back.
  const fragile = serverCount < 3;
  if (pool === SERVER_POOL) {
    const worker = machines.find(
      (machine) =>
        machine.role === 'worker' &&
        machine.record.spec.order &&
        (machine.node?.ready || machine.record.spec.drained) &&
        !isLost(machine) &&
        !isDeaf(machine),
    );
    const needsApi = fragile && worker && interruptsServer(cost);
    return whyNotItsTurn?.(cost) ?? (needsApi ? `${worker.name} to finish, which needs the API` : undefined);
  }
  if (cost.upgrade && servers?.progress.length) {
    return 'the servers, which are upgraded first';
  }
  if (cost.changes && servers?.halt && lacksRelease(servers.halt.node)) {
    return `${servers.halt.node}, which failed to take this release of holdfast`;
  }
  return whyNotItsTurn?.(cost) ?? (fragile && cost.changes && servers?.busy ? 'the servers to finish' : undefined);
}
