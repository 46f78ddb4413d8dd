import { isReady, type Node } from '../../base/clients/kubernetes-types.ts';
import { someOf } from '../../base/text.ts';
import { formatDuration, MINUTE, parseDuration, SECOND } from '../../base/time.ts';
import type { Vigil } from '../../base/vigil.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Member } from '../../runtime/members.ts';
import { NODES } from '../../runtime/nodes.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { requireSpare } from '../etcd/members/remove.ts';
import { nameVolumesOn } from '../volumes/objects.ts';
import { type Removal, removalPath } from './record.ts';
import { carryOut, type Remover, removeNode } from './remove.ts';

/**
 * How long the server that began a removal has to finish it. The others stand behind the leading server, which may be
 * the very one that is being removed.
 */
const TAKE_OVER_AFTER = { leading: 20 * SECOND, others: 40 * SECOND };

/** Finishes removals that were cut short. Two servers may do so at once, since every step is safe to repeat. */
export async function resumeRemovals(
  remover: Remover,
  removals: readonly Removal[],
  vigil: Vigil,
  leading: boolean,
): Promise<void> {
  const begun = removals.filter(({ stage, name }) => stage === 'begun' && name !== remover.name);
  const keys = begun.map(({ publicKey }) => publicKey);
  const abandoned = vigil.overdue(keys, leading ? TAKE_OVER_AFTER.leading : TAKE_OVER_AFTER.others);
  for (const removal of begun.filter(({ publicKey }) => abandoned.includes(publicKey))) {
    await resume(remover, removal);
  }
}

/** The leading server's share: one key rotation for all the removals that are done. */
export async function closeRemovals(
  { api, members }: Remover,
  removals: readonly Removal[],
  rotateGossipKey: () => Promise<unknown>,
): Promise<void> {
  // While the address book still has a node, it would be handed the new key.
  const done = removals.filter(
    ({ stage, name, publicKey }) => stage === 'removed' && members.find(name)?.publicKey !== publicKey,
  );
  if (done.length > 0) {
    await rotateGossipKey();
    await Promise.all(done.map(({ publicKey }) => api.remove(removalPath(publicKey))));
  }
}

async function resume(remover: Remover, removal: Removal): Promise<void> {
  try {
    if (removal.etcdId) {
      await requireSpare(remover, removal.etcdId);
    }
  } catch (error) {
    if (!(error instanceof Refusal)) {
      throw error;
    }
    // Nothing has been changed yet, and a removal that struck days later would be a surprise.
    await remover.api.remove(removalPath(removal.publicKey));
    const message = `gave up removing ${removal.name}: ${error.message}`;
    await recordEvent({ component: 'cluster', action: 'removal-dropped', message, requestedBy: 'holdfast' });
    return;
  }
  await carryOut(remover, removal);
}

/** A shorter time than ten minutes would take a reboot for a death. */
export function patienceOf(removeDeadWorkersAfter: string): number {
  return Math.max(10 * MINUTE, parseDuration(removeDeadWorkersAfter));
}

/** Several workers that fall silent together have more likely lost a switch than their lives. */
export function looksLikeOutage(dead: number, workers: number): boolean {
  return dead > 1 && dead > workers / 3;
}

/**
 * Removes workers that gossip has had as dead for `after`, if their kubelets are silent too. Gives those that it spares
 * for their volumes: their pods could start nowhere else, and a removed node cannot simply be switched on again.
 */
export async function removeDeadWorkers(
  remover: Remover,
  workers: readonly Member[],
  after: number,
  vigil: Vigil,
): Promise<string[]> {
  const spared: string[] = [];
  const keys = workers.map(({ publicKey }) => publicKey);
  const overdue = vigil.overdue(keys, after);
  for (const { name, publicKey } of workers.filter(({ publicKey }) => overdue.includes(publicKey))) {
    const node = await remover.api.find<Node>(`${NODES}/${name}`);
    if (node && isReady(node)) {
      continue;
    }
    const volumes = await nameVolumesOn(remover.api, name);
    if (volumes.length > 0) {
      spared.push(`${name}, which has ${someOf(volumes)}`);
    } else {
      const because = `it was dead for ${formatDuration(after)} (removeDeadWorkersAfter)`;
      await removeNode(remover, { name, publicKey, because, requestedBy: 'holdfast' });
    }
  }
  return spared;
}
