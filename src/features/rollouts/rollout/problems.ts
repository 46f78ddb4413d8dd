import { someOf } from '../../../base/text.ts';
import type { Problem } from '../../../model/problems.ts';
import { type Pool, renderFaultOf } from '../resources/pool.ts';

/** How to go on with nodes that a roll-out has passed over. */
export function adviceFor(state: string, pool: string): string {
  const resume = `holdfast rollout resume ${pool}`;
  if (state === 'Held') {
    return `Apply the pools and MachineConfigs that hold these files, and the roll-out goes on. To let the files go instead, run "${resume} --discard".`;
  }
  if (state === 'Refused') {
    return `Mend the node or the config, then run "${resume}".`;
  }
  return state === 'Failed'
    ? `Look at the node with "holdfast doctor", then run "${resume}".`
    : `Mend the config, go back with "holdfast rollout undo ${pool}", or go on with "${resume}".`;
}

/** What keeps a pool from its target until an operator acts, if anything does. */
export function problemOf(pool: Pool): Problem | undefined {
  const { name } = pool.metadata;
  const { status } = pool;
  const fault = renderFaultOf(pool);
  if (fault) {
    const message = `pool ${name} is invalid: ${fault}`;
    return { id: 'pool-invalid', severity: 'fault', message, fix: 'Mend what is named. Hosts keep what they have.' };
  }
  if (status?.halt) {
    const message = `pool ${name} is halted: ${status.halt.node} ${status.halt.reason}`;
    return { id: 'pool-halted', severity: 'fault', message, fix: adviceFor('Halted', name) };
  }
  for (const state of ['Held', 'Failed', 'Refused']) {
    const nodes = status?.nodes?.filter((node) => node.state === state) ?? [];
    if (nodes[0]) {
      return {
        id: 'pool-degraded',
        severity: state === 'Refused' ? 'warning' : 'fault',
        message: `in pool ${name}, ${someOf(nodes.map((node) => node.name))} ${nodes.length > 1 ? 'are' : 'is'} ${state}: ${nodes[0].waitingFor}`,
        fix: adviceFor(state, name),
      };
    }
  }
  return undefined;
}

export const POOL_PROBLEMS: readonly string[] = ['pool-invalid', 'pool-halted', 'pool-degraded'];
