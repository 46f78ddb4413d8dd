// When a removal takes its turn under the disruption lock, and how its caller hears of the wait.
import type { Lease } from '../../base/clients/kubernetes-types.ts';
import { succeeds } from '../../base/errors.ts';
import type { Progress } from '../../base/progress.ts';
import { SECOND, sleep } from '../../base/time.ts';
import { nodeApi } from '../../runtime/clients.ts';
import { describeClaim, LOCK_PATH, lockOf } from '../../runtime/disruption.ts';
import { type LockApi, LockBusy, type TurnOptions, withDisruptionLock } from '../../runtime/disruption-turn.ts';
import { FinalRefusal } from '../../runtime/routes/call.ts';
import type { Role } from '../../runtime/state.ts';
import type { EtcdReport } from '../etcd/report.ts';

/** Enough to outwait a holder that has died, with half of the call's time left for the removal. */
export const TURN_WAIT: number = 40 * SECOND;

/** holdfast itself removes only dead workers, unfinished joins and hosts that are being replaced. */
export type Asker = 'operator' | 'reset' | 'holdfast';

export interface Standing {
  readonly role: Role;
  /** An earlier attempt has recorded this removal. */
  readonly begun: boolean;
  /** Its daemon answers, and its Node is Ready. */
  readonly serving: boolean;
  /** Undefined for a worker, and for a server that is silent. */
  readonly etcd: EtcdReport['state'] | undefined;
}

/** Only taking away what works is a disruption. Anything else may be the very thing that the lock's holder waits for. */
export function takesTurn(asker: Asker, { role, begun, serving, etcd }: Standing): boolean {
  if (asker === 'holdfast' || begun) {
    return false;
  }
  // A worker's reset wipes the host whatever the answer, so a refusal would only leave a dead node in the roster.
  return role === 'server' ? etcd === 'in-quorum' : serving && asker === 'operator';
}

/**
 * A busy lock is a final refusal: nothing was begun, and another server would wait for the same lock.
 * Losing it stops nothing, since a recorded removal must be finished.
 */
export function inTurn<T>(api: LockApi, options: Omit<TurnOptions, 'purpose'>, work: () => Promise<T>): Promise<T> {
  return withDisruptionLock(api, { ...options, purpose: 'removal' }, work).catch((error: unknown) => {
    throw error instanceof LockBusy ? new FinalRefusal(error.message, { fix: error.fix }) : error;
  });
}

/** Tells a command's user whom the removal of a node is waiting for, until it ends. */
export async function namingHolder<T>(name: string, progress: Progress, removal: Promise<T>): Promise<T> {
  const ended = new AbortController();
  const watch = async (): Promise<void> => {
    const api = nodeApi();
    while (await succeeds(sleep(2 * SECOND, ended.signal))) {
      const { holder, waiting } = lockOf(
        await api.find<Lease>(LOCK_PATH, { signal: ended.signal }).catch(() => undefined),
      );
      if (waiting?.purpose === 'removal' && waiting.nodes.includes(name)) {
        progress.step(`Waiting for ${holder ? describeClaim(holder) : 'a roll-out'}, which holds the disruption lock`);
        break;
      }
    }
    api.close();
  };
  const [result] = await Promise.all([removal.finally(() => ended.abort()), succeeds(watch())]);
  return result;
}
