import type { Problem } from '../../../model/problems.ts';
import type { NodeProgress, Pool } from '../../rollouts/resources/pool.ts';
import { problemOf } from '../../rollouts/rollout/problems.ts';

export interface PoolView {
  readonly name: string;
  /** "invalid", "halted" or "degraded" with a problem; else "up to date", "updating", "paused" or "incomplete". */
  readonly state: string;
  readonly problem: Problem | undefined;
  readonly updated: number;
  readonly total: number;
  /** The first of the nodes that are not yet updated, those at work first. */
  readonly behind: readonly NodeProgress[];
}

/** Drift stops no roll-out, so only the pool's condition and the node itself tell of it. */
function driftOf({ metadata, status }: Pool): Problem | undefined {
  const degraded = status?.conditions?.find((each) => each.type === 'Degraded' && each.status === 'True');
  const message = `pool ${metadata.name} is degraded: ${degraded?.message}`;
  return degraded && { id: 'pool-degraded', severity: 'warning', message, fix: 'See "holdfast rollout status".' };
}

export function poolViewOf(pool: Pool): PoolView {
  const { metadata, spec, status } = pool;
  const { machineCount: total = 0, updatedMachineCount: updated = 0, nodes: behind = [] } = status ?? {};
  const problem = problemOf(pool) ?? driftOf(pool);
  const states = [
    ['up to date', status && status.observedGeneration === metadata.generation && updated === total],
    ['incomplete', behind.length > 0 && behind.every(({ state }) => state === 'Down')],
    ['paused', spec?.paused],
  ] as const;
  const state = problem?.id.replace('pool-', '') ?? states.find(([, holds]) => holds)?.[0] ?? 'updating';
  return { name: metadata.name, state, problem, updated, total, behind };
}
