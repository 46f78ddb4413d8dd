import { describeClaim, type Lock } from '../../runtime/disruption.ts';

/** Nothing for a lock that is free, and for one that this node cannot see. */
export function describeLock({ holder, waiting }: Lock = {}): string | undefined {
  const next = waiting ? `; next is ${describeClaim(waiting)}` : '';
  return (
    holder &&
    `Disruption lock: held by ${holder.server} for ${describeClaim(holder)} since ${holder.since.slice(0, 19)}Z${next}`
  );
}
