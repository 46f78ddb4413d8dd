import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { BadInput, Failure, messageOf } from '../../../base/errors.ts';
import { someOf } from '../../../base/text.ts';
import { SECOND, sleep } from '../../../base/time.ts';
import { collections } from '../../../model/resources.ts';
import { render } from '../config/render.ts';
import { isClusterConfig, listConfigs, titleOf } from '../resources/cluster-config.ts';
import type { MachineConfig } from '../resources/machine-config.ts';
import { type Drift, hasFailed, type NodeRecord } from '../resources/node-record.ts';
import { isPassedOver, type Pool, parsePoolSpec, renderFaultOf } from '../resources/pool.ts';
import { listPools } from './operator.ts';
import { adviceFor } from './problems.ts';
import { NO_EFFECT, NO_POOL } from './renderings.ts';

export interface NodeReport {
  readonly name: string;
  readonly config: string | undefined;
  /** Updated, Waiting, Ordered, Uncordoning, Down, Held, Refused, or the phase of its update. */
  readonly state: string;
  readonly waitingFor: string;
  readonly fixedLocally: boolean;
  readonly rebootRequired: boolean;
  readonly drift: readonly Drift[];
}

export interface PoolReport {
  readonly name: string;
  /**
   * Pending: the leading server has not yet seen the latest change. Invalid: the pool or its configs are faulty.
   * Held: all that is left are nodes that need an operator. Incomplete: all that is left are nodes that are down.
   */
  readonly state: 'Updated' | 'Updating' | 'Pending' | 'Paused' | 'Halted' | 'Invalid' | 'Held' | 'Incomplete';
  /** Also true of a pool with nothing to do, which would not take the next change. */
  readonly paused: boolean;
  readonly target: string | undefined;
  readonly undone: boolean;
  readonly updated: number;
  readonly total: number;
  /** Why it is halted or invalid. */
  readonly reason: string | undefined;
  readonly diagnosis: readonly string[];
  readonly nodes: readonly NodeReport[];
}

export interface RolloutReport {
  readonly pools: readonly PoolReport[];
  /** Configs that do nothing. */
  readonly warnings: readonly string[];
}

function renderedName({ metadata: { name }, spec }: Pool, configs: readonly MachineConfig[]): string | undefined {
  try {
    return render(name, parsePoolSpec(name, spec), configs).name;
  } catch {
    // The pool's status has the reason, once the leading server has seen the same.
    return undefined;
  }
}

function reportPool(pool: Pool, configs: readonly MachineConfig[], all: readonly NodeRecord[]): PoolReport {
  const { metadata, status } = pool;
  const records = all.filter(({ spec }) => spec.pool === metadata.name);
  const listed = new Map(status?.nodes?.map((node) => [node.name, node]));
  const fault = renderFaultOf(pool);
  const seen = status?.observedGeneration === metadata.generation && status?.rendered === renderedName(pool, configs);
  const { halt, target, updatedMachineCount: updated = 0, machineCount: total = 0 } = status ?? {};
  const left = status?.nodes ?? [];
  const states = [
    ['Pending', !seen || left.some(({ name }) => !records.some((record) => record.metadata.name === name))],
    ['Invalid', fault],
    ['Halted', halt],
    ['Updated', updated === total],
    ['Incomplete', left.length > 0 && left.every(({ state }) => state === 'Down')],
    ['Held', left.length > 0 && left.every(isPassedOver)],
    ['Paused', pool.spec?.paused],
  ] as const;
  const failed = records.find((record) => record.metadata.name === halt?.node && hasFailed(record.status));
  return {
    name: metadata.name,
    state: states.find(([, holds]) => holds)?.[0] ?? 'Updating',
    paused: pool.spec?.paused === true,
    target,
    undone: target !== undefined && target !== status?.rendered,
    updated,
    total,
    reason: fault ?? (halt && `${halt.node} ${halt.reason}`),
    diagnosis: failed?.status?.diagnosis ?? [],
    nodes: records.map(({ metadata: { name }, status: own }) => ({
      name,
      config: own?.config,
      state: listed.get(name)?.state ?? (own?.config === target ? 'Updated' : 'Waiting'),
      waitingFor: listed.get(name)?.waitingFor ?? '',
      fixedLocally: own?.fixedLocally ?? false,
      rebootRequired: own?.rebootRequired ?? false,
      drift: (own?.drift ?? []).map(({ path, problem }) => ({ path, problem })),
    })),
  };
}

export async function readRollout(api: Kubernetes, pool?: string): Promise<RolloutReport> {
  const pools = await listPools(api, pool);
  const [configs, records] = await Promise.all([listConfigs(api), api.list<NodeRecord>(collections.records)]);
  const warnings = configs.flatMap((config) =>
    (config.status?.conditions ?? [])
      .filter(({ reason }) => reason === (isClusterConfig(config) ? NO_POOL : NO_EFFECT))
      .map(({ message }) => `${titleOf(config)}: ${message}`),
  );
  return { pools: pools.map((each) => reportPool(each, configs, records)), warnings };
}

/** A pool has gone as far as it can without some nodes, which need an operator. */
export class NodesLeft extends Failure {}

/** The failure that a stopped pool stands for, if there is such a pool. */
export function failureOf({ pools }: RolloutReport): Failure | undefined {
  const stopped = pools.find(({ state }) => state === 'Halted' || state === 'Invalid');
  if (stopped) {
    const advice = stopped.state === 'Halted' ? adviceFor('Halted', stopped.name) : 'Mend or delete what is named.';
    const fix = [...stopped.diagnosis, advice].join('\n');
    return new Failure(`pool ${stopped.name} is ${stopped.state.toLowerCase()}: ${stopped.reason}`, { fix });
  }
  // A pool that has just been applied may be about to take the node that is held.
  const held = pools.some(({ state }) => state === 'Pending') ? undefined : pools.find(({ state }) => state === 'Held');
  const nodes = held?.nodes.filter(({ state }) => state === 'Held' || state === 'Refused') ?? [];
  const reasons = nodes.map(({ name, state, waitingFor }) => `${name} is ${state}: ${waitingFor}`);
  const fix = held && adviceFor(nodes[0]?.state ?? 'Held', held.name);
  return held && new NodesLeft(`pool ${held.name} has left nodes as they are. ${someOf(reasons, 2)}`, { fix });
}

/** The nodes that a roll-out has passed over because they are down. */
export function nodesDown({ pools }: RolloutReport): string[] {
  return pools.flatMap(({ nodes }) => nodes.filter(({ state }) => state === 'Down').map(({ name }) => name));
}

export interface FollowOptions {
  /** All pools by default. */
  readonly pools?: readonly string[] | undefined;
  /** Told in a line of each thing that changes. */
  readonly onChange?: (line: string) => void;
  readonly signal?: AbortSignal | undefined;
}

function linesOf({ pools }: RolloutReport): Map<string, string> {
  const lines = new Map<string, string>();
  for (const { name, state, updated, total, nodes } of pools.filter((pool) => pool.state !== 'Pending')) {
    for (const node of nodes) {
      lines.set(node.name, `${node.name}: ${node.state}${node.waitingFor && `: ${node.waitingFor}`}`);
    }
    lines.set(`pool ${name}`, `pool ${name}: ${state}, ${updated} of ${total} nodes up to date`);
  }
  return lines;
}

/** Returns when every node that is not down is up to date, and fails when a pool stops. It outlasts the API's absence. */
export async function followRollout(api: Kubernetes, options: FollowOptions = {}): Promise<RolloutReport> {
  const { pools: names, onChange, signal } = options;
  const told = new Map<string, string>();
  const tell = (subject: string, line: string): void => {
    if (told.get(subject) !== line) {
      onChange?.(line);
    }
    told.set(subject, line);
  };
  for (; ; await sleep(SECOND / 2, signal)) {
    let report: RolloutReport;
    try {
      const all = await readRollout(api);
      report = { ...all, pools: all.pools.filter(({ name }) => names?.includes(name) ?? true) };
    } catch (error) {
      if (error instanceof BadInput) {
        throw error;
      }
      tell('the API', `waiting for the API: ${messageOf(error)}`);
      continue;
    }
    told.delete('the API');
    for (const [subject, line] of linesOf(report)) {
      tell(subject, line);
    }
    const failure = failureOf(report);
    if (failure) {
      throw failure;
    }
    if (report.pools.every(({ state }) => state === 'Updated' || state === 'Incomplete')) {
      return report;
    }
  }
}
