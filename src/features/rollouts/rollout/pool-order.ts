import { SERVER_POOL } from '../../../model/resources.ts';
import { type Disruption, interruptsServer } from '../config/disruption.ts';
import { isDeaf, isLost } from './absence.ts';
import type { Machine } from './machines.ts';
import type { PoolPlan } from './planner.ts';

export interface OtherPools {
  readonly serverCount: number;
  /** The plan of the servers' pool, which is made first. */
  readonly servers: Pick<PoolPlan, 'progress' | 'busy' | 'halt'> | undefined;
  /** Whether a node's config lacks the release of holdfast that this pool's target has. */
  readonly lacksRelease: (node: string) => boolean;
  /** Of every pool. */
  readonly machines: readonly Machine[];
}

/** What the other pools make a change of this cost wait for, if anything. */
export function heldByOtherPools(
  pool: string,
  cost: Disruption,
  { serverCount, servers, machines, lacksRelease }: OtherPools,
): string | undefined {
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
    return fragile && worker && interruptsServer(cost) ? `${worker.name} to finish, which needs the API` : undefined;
  }
  if (cost.upgrade && servers?.progress.length) {
    return 'the servers, which are upgraded first';
  }
  if (cost.changes && servers?.halt && lacksRelease(servers.halt.node)) {
    return `${servers.halt.node}, which failed to take this release of holdfast`;
  }
  return fragile && cost.changes && servers?.busy ? 'the servers to finish' : undefined;
}
