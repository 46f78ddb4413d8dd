export interface Voter {
  readonly name: string;
  /** Whether it was just seen to be part of the quorum. */
  readonly healthy: boolean;
}

export interface Objection {
  readonly reason: string;
  readonly fix: string;
}

export function quorumOf(voters: number): number {
  return Math.floor(voters / 2) + 1;
}

/** Why etcd cannot do without this voter, if it cannot: it needs a quorum both to agree to the change and after it. */
export function objectionToRemoving(name: string, voters: readonly Voter[]): Objection | undefined {
  const remaining = voters.filter((voter) => voter.name !== name);
  const healthy = (group: readonly Voter[]): number => group.filter((voter) => voter.healthy).length;
  const down = (group: readonly Voter[]): string =>
    group.flatMap((voter) => (voter.healthy ? [] : [voter.name])).join(', ');
  if (remaining.length === 0) {
    return { reason: `${name} is the only server`, fix: 'To end the cluster, run "holdfast reset" on each node.' };
  }
  if (healthy(voters) < quorumOf(voters.length)) {
    return {
      reason: `etcd has no quorum with which to remove ${name} (not healthy: ${down(voters)})`,
      fix: 'Bring servers back first. If they are gone for good, see "holdfast recover --help".',
    };
  }
  const needed = quorumOf(remaining.length);
  if (healthy(remaining) < needed) {
    return {
      reason: `without ${name} etcd would lose its quorum: it would need ${needed} healthy servers and have ${healthy(remaining)}`,
      fix: `First repair or remove ${down(remaining)}.`,
    };
  }
  return undefined;
}
