import { type Family, fromSource, gauge, type Sample, SOURCE_TIMEOUT, sourceUp } from '../../base/prometheus.ts';
import { collections } from '../../model/resources.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Pool } from './resources/pool.ts';

/** Only the leading server reports roll-outs, so that each is counted once. */
export function metrics({ api, leading }: NodeContext): Promise<Family[]> {
  const call = { timeout: SOURCE_TIMEOUT, waitWhenThrottled: false };
  return fromSource('pools', async () =>
    poolFamilies(leading.value ? await api.list<Pool>(collections.pools, call) : []),
  );
}

export function poolFamilies(pools: readonly Pool[]): Family[] {
  const each = (name: string, help: string, read: (pool: Pool) => number | boolean | undefined): Family => {
    const samples = pools.map((pool): Sample => [{ pool: pool.metadata.name }, Number(read(pool) ?? 0)]);
    return gauge(name, help, samples);
  };
  return [
    sourceUp('pools', true),
    each('rollout_nodes', 'Nodes in the pool.', ({ status }) => status?.machineCount),
    each('rollout_updated_nodes', "Nodes that run the pool's config.", ({ status }) => status?.updatedMachineCount),
    each(
      'rollout_unavailable_nodes',
      'Nodes that are down, cordoned or updating.',
      ({ status }) => status?.unavailableMachineCount,
    ),
    each(
      'rollout_degraded_nodes',
      'Nodes that failed an update or have drifted.',
      ({ status }) => status?.degradedMachineCount,
    ),
    each('rollout_halted', 'Whether a failure has stopped the roll-out.', ({ status }) => status?.halt !== undefined),
    each('rollout_paused', 'Whether an operator has paused the pool.', ({ spec }) => spec?.paused),
  ];
}
