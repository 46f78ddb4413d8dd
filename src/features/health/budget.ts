import { formatDuration, MINUTE } from '../../base/time.ts';

const REMEDIES = 5;
const WINDOW = 15 * MINUTE;

/** Completes "the budget of ... is spent". */
export const BUDGET = `${REMEDIES} remedies in ${formatDuration(WINDOW)}`;

/** How long until another remedy is allowed, given the times of earlier ones. Zero if it is allowed now. */
export function budgetWait(remedies: readonly number[], now: number): number {
  const oldest = remedies.at(-REMEDIES);
  return oldest === undefined ? 0 : Math.max(0, oldest + WINDOW - now);
}

export function spend(remedies: readonly number[], now: number): number[] {
  return [...remedies, now].slice(-REMEDIES);
}
