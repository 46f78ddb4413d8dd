import { HOUR, MINUTE, SECOND } from '../../../base/time.ts';

/** memberlist's LAN profile, except where a comment says otherwise. */
export const timing = {
  probeInterval: SECOND,
  probeTimeout: 500,
  gossipInterval: 200,
  syncInterval: 30 * SECOND,
  streamTimeout: 10 * SECOND,
  /** A timer this late means that the process stalled, and answers may be waiting unread. */
  stall: 200,
  /** After a gap this long the member table is not trusted. */
  longPause: 10 * SECOND,
  /** memberlist forgets the dead after 30 seconds. */
  tombstone: 10 * MINUTE,
  redialFor: 24 * HOUR,
  longestRedialPause: 15 * SECOND,
} as const;

/** Each is enforced when an entry is added. */
export const limits = {
  members: 10_000,
  tombstones: 2048,
  lost: 32,
  rumours: 2048,
  leads: 10_000,
  pendingPings: 2048,
  relayedPings: 256,
  conflicts: 64,
  checksPerSecond: 200,
} as const;

export const FAN_OUT = 3;
export const HELPERS = 3;
export const WORST_HEALTH = 7;

export function sendsPerRumour(members: number): number {
  return 4 * Math.ceil(Math.log10(members + 1));
}

export function confirmationsWanted(members: number): number {
  return members < 4 ? 0 : 2;
}

/**
 * Lifeguard's timeout, which shrinks as other members confirm. memberlist's factor is 4; 3 is enough here, since a
 * suspect is told directly, and is asked once more before it is buried.
 */
export function suspicionTimeout(members: number, confirmations: number): number {
  const shortest = 3 * Math.max(1, Math.log10(members)) * timing.probeInterval;
  const wanted = confirmationsWanted(members);
  if (confirmations >= wanted) {
    return shortest;
  }
  const longest = 6 * shortest;
  return longest - ((longest - shortest) * Math.log(confirmations + 1)) / Math.log(wanted + 1);
}

export function syncPeriod(members: number): number {
  return timing.syncInterval * (members <= 32 ? 1 : Math.ceil(Math.log2(members / 32)) + 1);
}
