// A drop-in is blamed by experiment, as a config is: containerd fails with it, and runs again without it.

/** Each list holds digests. */
export interface DropInTrial {
  /** containerd has run with these, or has failed without them too. */
  readonly cleared: readonly string[];
  /** Left out, until containerd shows whether that helps. */
  readonly suspected: readonly string[];
  /** Left out for good. */
  readonly guilty: readonly string[];
}

/** `inForce` are the drop-ins that containerd was given when it ran, or failed. */
export function afterOutcome(trial: DropInTrial, inForce: readonly string[], outcome: 'ran' | 'failed'): DropInTrial {
  const { cleared, suspected, guilty } = trial;
  if (outcome === 'ran') {
    return { cleared: inForce, suspected: [], guilty: [...guilty, ...suspected] };
  }
  return suspected.length > 0
    ? { cleared: [...cleared, ...suspected], suspected: [], guilty }
    : { cleared, suspected: inForce.filter((digest) => !cleared.includes(digest)), guilty };
}

export function isOpen({ cleared, suspected }: DropInTrial, inForce: readonly string[]): boolean {
  return suspected.length > 0 || inForce.some((digest) => !cleared.includes(digest));
}
