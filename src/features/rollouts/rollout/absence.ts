// What a node's absence means. One that was down before it changed anything is passed over. One that went down
// during or after its update may have been brought down by it, and stops the pool.
import { formatDuration, MINUTE, SECOND } from '../../../base/time.ts';
import { isWorking } from '../resources/node-record.ts';
import type { Halt } from '../resources/pool.ts';
import { isDue, type PoolInput, restartDue } from './gates.ts';
import { isBusy, type Machine } from './machines.ts';

/** A daemon that only restarts is back sooner. */
const SILENCE = 15 * SECOND;
/** Longer than a node takes to notice that its watch has died with a server. */
const DEAFNESS = 90 * SECOND;

/** A Ready node that has taken its order may only have a firewall before its daemon. */
export function isSilent({ node, record, silentFor }: Machine): boolean {
  return silentFor !== undefined && (!node?.ready || (silentFor >= SILENCE && !isWorking(record.status)));
}

/** A node says that it has taken an order before it writes anything, and writes nothing before its drain. */
function mayHaveChanged({ record: { spec, status } }: Machine): boolean {
  return isWorking(status) && (status?.phase !== 'Draining' || spec.drained !== undefined);
}

/** Time for a slow boot, and for a node that has cut itself off to roll back. */
function patienceWith({ record }: Machine): number {
  return Math.max(2 * MINUTE, 5 * (record.status?.order?.healthTimeoutSeconds ?? 0) * SECOND);
}

/** It went silent in mid-update, and is long overdue. */
export function isLost(machine: Machine): boolean {
  return mayHaveChanged(machine) && (machine.silentFor ?? 0) >= patienceWith(machine);
}

/** Its daemon may answer, but does not take its order. */
export function isDeaf(machine: Machine): boolean {
  return (machine.unreadFor ?? 0) >= DEAFNESS && !mayHaveChanged(machine);
}

/** Other pools no longer wait for it. One that a roll-out has taken out of service has its time to come back. */
export function isGivenUp(machine: Machine): boolean {
  const { record, node, silentFor = 0 } = machine;
  // It has changed nothing, and cannot say that it knows of the withdrawal.
  const missedWithdrawal = !record.spec.order && record.status?.phase === 'Draining' && !node?.ready;
  const isOut = mayHaveChanged(machine) || node?.cordon === 'ours';
  return isDeaf(machine) || missedWithdrawal || (isOut ? silentFor >= patienceWith(machine) : isSilent(machine));
}

/** Whether its last order belongs to this roll-out, with no resume since. */
function tookPart({ record }: Machine, { spec, target }: PoolInput): boolean {
  const order = record.status?.order;
  return order !== undefined && order.config === target && order.resumedAt === (spec.resumedAt ?? '');
}

/** Why the pool goes on without this node, if it does. */
export function whyDown(machine: Machine, input: PoolInput): string | undefined {
  if (mayHaveChanged(machine) ? isLost(machine) && !tookPart(machine, input) : isSilent(machine)) {
    return `it to come back: it is down (${machine.node?.ready ? '' : 'not Ready, and '}its daemon does not answer)`;
  }
  return isDeaf(machine) ? 'its daemon, which does not take the order; run "holdfast status" there' : undefined;
}

/** The halt for a node that this roll-out may have brought down. It lasts only while that node is away. */
export function haltForCasualty(input: PoolInput): Halt | undefined {
  const { spec, target = '', machines, settled } = input;
  const resumedAt = spec.resumedAt ?? '';
  const next = machines.filter((machine) => machine.node?.ready && !isSilent(machine) && isDue(machine, input));
  const restarting = next.some((machine) => restartDue(machine, spec));
  for (const machine of machines.filter((each) => tookPart(each, input))) {
    const { name: node, record } = machine;
    const halt = (reason: string): Halt => ({ node, config: target, resumedAt, reason, untilBack: true });
    if (isLost(machine)) {
      return halt(`went down during its update, and has not answered for ${formatDuration(patienceWith(machine))}`);
    }
    const updated = record.status?.phase === 'Done' && !isBusy(machine) && !restartDue(machine, spec);
    if (updated && machine.node?.ready === false && next.length > 0 && (!settled || restarting)) {
      return halt('is not Ready since its update, which may be the cause');
    }
  }
  return undefined;
}
