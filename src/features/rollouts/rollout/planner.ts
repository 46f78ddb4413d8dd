import { compareText, someOf } from '../../../base/text.ts';
import { type Disruption, isRisky } from '../config/disruption.ts';
import { hasFailed, isWorking } from '../resources/node-record.ts';
import type { Halt, NodeProgress, PoolSpec } from '../resources/pool.ts';
import { haltForCasualty, isSilent, whyDown } from './absence.ts';
import { gatesOf, isDue, type PoolInput, rebootDue } from './gates.ts';
import { isBusy, type Machine, type Obstacle } from './machines.ts';

export type Action =
  /** `first`: the node tries a config that could harm it, and others wait to follow. */
  | { readonly type: 'order'; readonly node: string; readonly reboot: string | undefined; readonly first: boolean }
  /** The node has finished the order, well or badly. */
  | { readonly type: 'close'; readonly node: string }
  | { readonly type: 'withdraw' | 'drain' | 'uncordon'; readonly node: string }
  /** The node has asked for its drain, and may not have it yet. */
  | { readonly type: 'hold'; readonly node: string; readonly waitingFor: string };

export interface PoolPlan {
  readonly actions: readonly Action[];
  readonly halt: Halt | undefined;
  /** The nodes that are not up to date: those at work first, and those that are passed over last. */
  readonly progress: readonly NodeProgress[];
  readonly unavailable: number;
  readonly busy: number;
}

function maxUnavailable(spec: PoolSpec, machines: number): number {
  const { maxUnavailable: given = 1 } = spec;
  return Math.max(1, typeof given === 'number' ? given : Math.floor((Number.parseInt(given, 10) * machines) / 100));
}

function hasFinished({ record: { spec, status } }: Machine): boolean {
  return spec.order !== undefined && status?.order?.id === spec.order.id && !isWorking(status);
}

/** A node that did not recover stays out of service until an operator has looked at it. */
function isBroken({ record: { status } }: Machine, spec: PoolSpec): boolean {
  return status?.phase === 'Failed' && status.order?.resumedAt === (spec.resumedAt ?? '');
}

/** Why a node takes up part of maxUnavailable. One that is down for reasons of its own does not. */
function whyUnavailable(machine: Machine, spec: PoolSpec): string | undefined {
  if (isBusy(machine)) {
    return 'updating';
  }
  const { ready, cordon = 'none' } = machine.node ?? {};
  return cordon !== 'none' && (ready || isBroken(machine, spec)) ? 'cordoned' : undefined;
}

function obstacleOf({ obstacle, record: { status } }: Machine, { spec, target }: PoolInput): Obstacle | undefined {
  const { phase, order, message = '', fixedLocally } = status ?? {};
  const refused = phase === 'Refused' && order?.config === target && order?.resumedAt === (spec.resumedAt ?? '');
  return obstacle ?? (refused ? { state: fixedLocally ? 'Held' : 'Refused', reason: message } : undefined);
}

function findHalt(input: PoolInput): Halt | undefined {
  const { spec, target, halt, machines, serverTroubles } = input;
  const resumedAt = spec.resumedAt ?? '';
  if (halt && !halt.untilBack && halt.resumedAt === resumedAt && (halt.config === target || target === undefined)) {
    return halt;
  }
  for (const { name, record } of machines.filter(hasFinished)) {
    const { order } = record.spec;
    // A refusal has changed nothing, and says nothing of other nodes. But servers must not end up on two versions.
    const harmless =
      record.status?.phase === 'Refused' && !(serverTroubles && input.cost(record.status.config).upgrade);
    if (hasFailed(record.status) && !harmless && order && order.config === target && order.resumedAt === resumedAt) {
      return { node: name, config: order.config, resumedAt, reason: record.status?.message ?? '' };
    }
  }
  return haltForCasualty(input);
}

/** Decides the next steps for one pool. It keeps nothing between calls, so any server can take over at any time. */
export function planPool(input: PoolInput): PoolPlan {
  const { spec, target, serverTroubles } = input;
  const halt = findHalt(input);
  const limit = maxUnavailable(spec, input.machines.length);
  const { costOf, gate, quorumGate } = gatesOf(input, halt);
  const actions: Action[] = [];
  const working: NodeProgress[] = [];
  const waiting: NodeProgress[] = [];
  const stopped: NodeProgress[] = [];
  const down: NodeProgress[] = [];

  /** The nodes that the pool does not pass over. */
  const machines: Machine[] = [];
  for (const machine of input.machines) {
    const { name, record } = machine;
    const absence = isBusy(machine) || isDue(machine, input) ? whyDown(machine, input) : undefined;
    const obstacle = isDue(machine, input) ? obstacleOf(machine, input) : undefined;
    if (absence && !hasFinished(machine)) {
      down.push({ name, state: 'Down', waitingFor: absence });
      // It gets a new order, and its turn, when it is back.
      const { order, drained } = record.spec;
      if (order && !drained && (isSilent(machine) || order.config !== target || gate(machine, costOf(machine)))) {
        actions.push({ type: 'withdraw', node: name });
      }
    } else if (obstacle) {
      stopped.push({ name, state: obstacle.state, waitingFor: obstacle.reason });
    } else {
      machines.push(machine);
    }
  }
  const unavailable = new Map<string, string>();
  for (const machine of machines) {
    const reason = whyUnavailable(machine, spec);
    if (reason) {
      unavailable.set(machine.name, reason);
    }
  }

  const ordered = new Set<string>();
  const busy = machines.filter(isBusy);
  const draining = new Set(
    busy.filter(({ node, record }) => node?.cordon === 'ours' || record.spec.drained).map(({ name }) => name),
  );
  const drainGate = (machine: Machine): string | undefined => {
    // A node that was passed over may take up its order at any time.
    if (!draining.has(machine.name) && draining.size >= limit) {
      return `its turn: maxUnavailable is ${limit}, and ${someOf([...draining])} is updating`;
    }
    const lockedOut = draining.has(machine.name) ? undefined : input.whyNoDrain?.();
    if (lockedOut) {
      return lockedOut;
    }
    // Another server may have failed during a long drain.
    return serverTroubles?.size ? quorumGate(machine, costOf(machine), ordered) : undefined;
  };
  for (const machine of busy) {
    const { name: node, record } = machine;
    const { order, drained, drainWaitsFor } = record.spec;
    const current = !order || record.status?.order?.id === order.id ? record.status : undefined;
    const asksForDrain = current?.phase === 'Draining' && current.drainRequest !== drained;
    const untouched = !drained && (!current || current.phase === 'Draining');
    const outdated = order?.config !== target || gate(machine, costOf(machine)) !== undefined;
    if (hasFinished(machine)) {
      actions.push({ type: 'close', node });
    } else if (order && untouched && (outdated || (input.givesWay && current))) {
      actions.push({ type: 'withdraw', node });
    } else if (order && asksForDrain) {
      const waitingFor = drainGate(machine);
      actions.push(waitingFor ? { type: 'hold', node, waitingFor } : { type: 'drain', node });
      if (!waitingFor) {
        draining.add(node);
      }
    }
    const said = current ? ((asksForDrain ? drainWaitsFor : current.message) ?? '') : 'its daemon to take the order';
    const waitingFor = isSilent(machine) ? `it to come back: it went down during its update (${said})` : said;
    working.push({ name: node, state: current?.phase ?? 'Ordered', waitingFor });
  }

  // Nodes that are cordoned anyway go first. Those that are not Ready prove little and go last, and the leader just before them.
  const rank = ({ name, node }: Machine): number => {
    if (!node?.ready) {
      return 3;
    }
    return unavailable.has(name) ? 0 : 1 + Number(name === input.leader);
  };
  const due = machines
    .filter((machine) => isDue(machine, input))
    .sort((first, second) => rank(first) - rank(second) || compareText(first.name, second.name));
  const proven = input.machines.some((machine) => machine.record.status?.config === target && !isBusy(machine));
  // An order that changes nothing takes no turn.
  const turns = busy.filter(
    (machine) => !machine.record.spec.order || machine.record.status?.config === target || costOf(machine).changes,
  );
  const inFlight = turns.map(({ name }) => name);
  let crowd: string | undefined;

  const turnGate = ({ name, node }: Machine, cost: Disruption): string | undefined => {
    if (!proven && inFlight[0]) {
      return `${inFlight[0]}, which tries the config first`;
    }
    // The first node proves nothing of a setting that its own file overrides.
    if (cost.settings?.restart.length && inFlight[0]) {
      return `its turn: ${inFlight[0]} is updating`;
    }
    const takesCapacity = cost.drain && node?.ready && !unavailable.has(name);
    if (inFlight.length >= limit || (takesCapacity && unavailable.size >= limit)) {
      crowd ??= someOf([...unavailable].map(([other, reason]) => `${other} is ${reason}`));
      return `its turn: maxUnavailable is ${limit}, and ${crowd}`;
    }
    return undefined;
  };

  for (const machine of due) {
    const { name, record } = machine;
    const cost = costOf(machine);
    const waitingFor = record.status
      ? (gate(machine, cost) ??
        input.heldBy?.(cost) ??
        (cost.changes ? (turnGate(machine, cost) ?? quorumGate(machine, cost, ordered)) : undefined))
      : 'its daemon to report';
    if (waitingFor) {
      waiting.push({ name, state: halt?.node === name ? (record.status?.phase ?? 'Waiting') : 'Waiting', waitingFor });
      continue;
    }
    const first = !proven && due.length > 1 && isRisky(cost);
    actions.push({ type: 'order', node: name, reboot: rebootDue(machine, spec), first });
    working.push({ name, state: 'Ordered', waitingFor: 'its daemon to take the order' });
    ordered.add(name);
    if (cost.changes) {
      inFlight.push(name);
      unavailable.set(name, 'updating');
    }
  }

  for (const machine of input.machines) {
    const { name, node } = machine;
    const broken = isBroken(machine, spec);
    if (node?.cordon === 'ours' && !isBusy(machine) && !ordered.has(name)) {
      if (!broken) {
        actions.push({ type: 'uncordon', node: name });
      }
      if (!isDue(machine, input)) {
        const waitingFor = broken ? 'an operator to look at it, and run "holdfast rollout resume"' : '';
        working.push({ name, state: broken ? 'Failed' : 'Uncordoning', waitingFor });
      }
    }
  }
  const isOut = ({ name, node }: Machine): boolean => unavailable.has(name) || !node?.ready || node.cordon !== 'none';
  return {
    actions,
    halt,
    progress: [...working, ...waiting, ...stopped, ...down],
    unavailable: input.machines.filter(isOut).length,
    busy: inFlight.length,
  };
}
