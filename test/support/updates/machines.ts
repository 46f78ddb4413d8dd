import type { Disruption } from '../../../src/features/rollouts/config/disruption.ts';
import type { RecordSpec, RecordStatus } from '../../../src/features/rollouts/resources/node-record.ts';
import type { PoolInput } from '../../../src/features/rollouts/rollout/gates.ts';
import type { Machine, NodeView } from '../../../src/features/rollouts/rollout/machines.ts';

export const FREE: Disruption = {
  changes: false,
  reload: [],
  restart: [],
  drain: false,
  reboot: false,
  upgrade: false,
  reasons: [],
};
const REBOOT: Disruption = { ...FREE, changes: true, drain: true, reboot: true };

export interface MachineParts extends Pick<Machine, 'obstacle' | 'silentFor' | 'unreadFor'> {
  readonly node?: Partial<NodeView>;
  readonly spec?: Partial<RecordSpec>;
  readonly status?: Partial<RecordStatus>;
}

/** A healthy worker that runs the config "old". */
export function machine(name: string, parts: MachineParts = {}): Machine {
  return {
    ...parts,
    name,
    role: 'worker',
    node: { labels: {}, ready: true, cordon: 'none', ...parts.node },
    record: {
      metadata: { name },
      spec: { pool: 'worker', repairDrift: false, restartedAt: '', ...parts.spec },
      status: { config: 'old', phase: 'Idle', ...parts.status },
    },
  };
}

/** A pool on its way to the config "new", which takes a reboot. */
export function poolInput(machines: readonly Machine[], more: Partial<PoolInput> = {}): PoolInput {
  const { target = 'new' } = more;
  return {
    spec: {},
    target,
    halt: undefined,
    machines,
    cost: (from) => (from === target ? FREE : REBOOT),
    leader: '',
    now: 0,
    ...more,
  };
}
