import { someOf } from '../../../base/text.ts';
import { type Disruption, disturbs, isRisky, needsAcceptedDowntime } from '../config/disruption.ts';
import { REBOOT_REQUIRED } from '../resources/node-record.ts';
import type { Halt, PoolSpec } from '../resources/pool.ts';
import { isBusy, type Machine } from './machines.ts';
import { nextWindow } from './windows.ts';

export interface PoolInput {
  readonly spec: PoolSpec;
  /** Undefined while the pool's configs do not render. */
  readonly target: string | undefined;
  /** As last stored. */
  readonly halt: Halt | undefined;
  /** The target has been through the whole pool before. */
  readonly settled?: boolean;
  /** The operator has agreed that the API goes away for this target. */
  readonly downtimeAccepted?: boolean;
  readonly machines: readonly Machine[];
  /** What going from a config to the target costs. */
  readonly cost: (from: string | undefined) => Disruption;
  /** For the servers' pool: what is wrong with each server whose etcd member or API does not answer. */
  readonly serverTroubles?: ReadonlyMap<string, string> | undefined;
  /** What other pools and the disruption lock make this one wait for, given what a change costs. */
  readonly heldBy?: (cost: Disruption) => string | undefined;
  /** Why no drain may begin: other work holds the disruption lock, or another pool has the turn. */
  readonly whyNoDrain?: () => string | undefined;
  /** Its drains have kept another pool waiting for too long. */
  readonly givesWay?: boolean;
  /** Goes last, so that the lead changes hands once. */
  readonly leader: string;
  readonly now: number;
}

export function restartDue({ record }: Machine, spec: PoolSpec): boolean {
  return Boolean(spec.restartedAt) && record.spec.restartedAt !== spec.restartedAt;
}

/** Why the node is due a reboot apart from any config, if it is. */
export function rebootDue(machine: Machine, spec: PoolSpec): string | undefined {
  if (restartDue(machine, spec)) {
    return 'a rolling restart was asked for';
  }
  const ignored = spec.ignoreRebootRequired ?? !spec.maintenanceWindows?.length;
  return machine.record.status?.rebootRequired && !ignored ? REBOOT_REQUIRED : undefined;
}

export function isDue(machine: Machine, { spec, target }: PoolInput): boolean {
  return !isBusy(machine) && (machine.record.status?.config !== target || rebootDue(machine, spec) !== undefined);
}

/** What can keep a node waiting, whoever's turn it is. Each gate says what for, or undefined if the node may pass. */
export interface Gates {
  costOf(machine: Machine): Disruption;
  gate(machine: Machine, cost: Disruption): string | undefined;
  /** `ordered` are the servers that this same plan has given an order. */
  quorumGate(machine: Machine, cost: Disruption, ordered: ReadonlySet<string>): string | undefined;
}

export function gatesOf(input: PoolInput, halt: Halt | undefined): Gates {
  const { spec, target, machines, serverTroubles } = input;
  const opensAt = nextWindow(spec.maintenanceWindows ?? [], input.now);
  return {
    costOf(machine) {
      const cost = input.cost(machine.record.status?.config);
      return rebootDue(machine, spec) ? { ...cost, changes: true, drain: true, reboot: true } : cost;
    },

    gate(machine, cost) {
      if (halt) {
        return `the halt at ${halt.node} to be lifted`;
      }
      if (spec.paused) {
        return 'the pool to be resumed';
      }
      if (target === undefined) {
        return 'configs that render';
      }
      if (machine.record.status?.inMaintenance) {
        return 'its maintenance to end';
      }
      if (opensAt && disturbs(cost)) {
        return `the maintenance window (${opensAt})`;
      }
      const accepted = spec.acceptDowntime || input.downtimeAccepted;
      if (serverTroubles && machines.length < 3 && needsAcceptedDowntime(cost) && !accepted) {
        return 'the downtime to be accepted ("holdfast rollout resume master --accept-downtime")';
      }
      return undefined;
    },

    // A cordoned server still votes. One that is updating, or does not answer, is not counted on.
    quorumGate(machine, cost, ordered) {
      if (!serverTroubles || !isRisky(cost)) {
        return undefined;
      }
      const doubtful = machines
        .filter((other) => other !== machine)
        .filter((other) => isBusy(other) || ordered.has(other.name) || serverTroubles.has(other.name))
        .map(({ name }) => name);
      const spare = Math.floor((machines.length - 1) / 2);
      // A server that is down already costs the quorum nothing more, and the change may be its cure.
      const down = serverTroubles.has(machine.name);
      const safe =
        doubtful.length === 0 ||
        doubtful.length < spare ||
        (down && doubtful.every((name) => serverTroubles.has(name)));
      return safe ? undefined : `etcd's quorum, which needs ${someOf(doubtful)}`;
    },
  };
}
