import { type Family, fromSource, gauge, type Sample, SOURCE_TIMEOUT, sourceUp } from '../../base/prometheus.ts';
import { collections } from '../../model/resources.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Pool, PoolStatus } from './resources/pool.ts';

/** Only the leading server reports roll-outs, so that each is counted once. */
export function metrics({ api, leading }: NodeContext): Promise<Family[]> {
  const call = { timeout: SOURCE_TIMEOUT, waitWhenThrottled: false };
  return fromSource('pools', async () =>
    poolFamilies(leading.value ? await api.list<Pool>(collections.pools, call) : []),
  );
}

export function poolFamilies(pools: readonly Pool[]): Family[] {
  const each = (read: (status: Partial<PoolStatus>, pool: Pool) => number | boolean | undefined): Sample[] =>
    pools.map((pool) => [{ pool: pool.metadata.name }, Number(read(pool.status ?? {}, pool) ?? 0)]);
  return [
    sourceUp('pools', true),
    gauge(
      'rollout_nodes',
      'Nodes in the pool.',
      each((status) => status.machineCount),
    ),
    gauge(
      'rollout_updated_nodes',
      "Nodes that run the pool's config.",
      each((status) => status.updatedMachineCount),
    ),
    gauge(
      'rollout_unavailable_nodes',
      'Nodes that are down, cordoned or updating.',
      each((status) => status.unavailableMachineCount),
    ),
    gauge(
      'rollout_degraded_nodes',
      'Nodes that failed an update or have drifted.',
      each((status) => status.degradedMachineCount),
    ),
    gauge(
      'rollout_halted',
      'Whether a failure has stopped the roll-out.',
      each((status) => status.halt !== undefined),
    ),
    gauge(
      'rollout_paused',
      'Whether an operator has paused the pool.',
      each((_, pool) => pool.spec?.paused),
    ),
  ];
}
