import type { Condition } from '../../../base/clients/kubernetes-types.ts';
import { asStored } from '../../../base/data.ts';
import { someOf } from '../../../base/text.ts';
import { isPassedOver, type Pool, type PoolStatus } from '../resources/pool.ts';
import type { Machine } from './machines.ts';
import type { PoolPlan } from './planner.ts';

const LISTED_NODES = 100;
const REMEMBERED_CONFIGS = 5;

export interface Rendering {
  readonly rendered?: string | undefined;
  readonly target?: string | undefined;
  readonly error?: string | undefined;
}

/** A condition that keeps its time for as long as it keeps its status. */
export function condition(
  earlier: readonly Condition[] | undefined,
  type: string,
  holds: boolean,
  explanation: { reason?: string; message?: string } = {},
): Condition {
  const status = holds ? 'True' : 'False';
  const since = earlier?.find((each) => each.type === type && each.status === status)?.lastTransitionTime;
  return { type, status, ...explanation, lastTransitionTime: since ?? new Date().toISOString().replace(/\.\d+/, '') };
}

export function poolStatus(pool: Pool, rendering: Rendering, machines: readonly Machine[], plan: PoolPlan): PoolStatus {
  const { rendered, target, error } = rendering;
  const { halt, progress } = plan;
  const behind = new Set(progress.map(({ name }) => name));
  const updated = machines.filter(({ name }) => !behind.has(name));
  const complete = target !== undefined && behind.size === 0;
  const drifted = machines.filter(({ record }) => record.status?.drift).map(({ name }) => name);
  const broken = machines.filter(({ name, record }) => name === halt?.node || record.status?.phase === 'Failed');
  const earlier = pool.status?.history ?? [];
  const active = progress.some((node) => !isPassedOver(node));
  const reached = target !== undefined && !active && (complete || updated.length > 0);
  const stopped = progress.filter((node) => isPassedOver(node) && node.state !== 'Down');
  const history = reached ? [...new Set([target, ...earlier])].slice(0, REMEMBERED_CONFIGS) : earlier;
  const renderFault = error ? { reason: 'RenderFailed', message: error } : undefined;
  const obstacle = stopped[0] && { reason: stopped[0].state, message: `${stopped[0].name}: ${stopped[0].waitingFor}` };
  const nodeFault = halt ? { reason: 'Halted', message: `${halt.node} ${halt.reason}` } : obstacle;
  const drift =
    drifted.length > 0 ? { reason: 'Drifted', message: `files have drifted on ${someOf(drifted)}` } : undefined;
  const [first] = progress;
  const activity = first && { reason: first.state, message: [first.name, first.waitingFor].filter(Boolean).join(': ') };
  const conditions = pool.status?.conditions;
  const status: PoolStatus = {
    observedGeneration: pool.metadata.generation,
    rendered,
    target,
    history,
    halt,
    machineCount: machines.length,
    updatedMachineCount: updated.length,
    readyMachineCount: updated.filter(({ node }) => node?.ready && node.cordon === 'none').length,
    unavailableMachineCount: plan.unavailable,
    degradedMachineCount: new Set([...[...broken, ...stopped].map(({ name }) => name), ...drifted]).size,
    nodes: progress.slice(0, LISTED_NODES),
    conditions: [
      condition(conditions, 'Updated', complete),
      condition(conditions, 'Updating', active && !halt && !error && !pool.spec?.paused, activity),
      condition(conditions, 'Degraded', Boolean(renderFault ?? nodeFault ?? drift), renderFault ?? nodeFault ?? drift),
      condition(conditions, 'RenderDegraded', Boolean(renderFault), renderFault),
      condition(conditions, 'NodeDegraded', Boolean(nodeFault ?? drift), nodeFault ?? drift),
    ],
  };
  // As the API would return it, so that the two can be compared.
  return asStored(status);
}
