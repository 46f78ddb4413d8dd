import { type Stored, storedFile } from '../runtime/stored.ts';
import type { Lab } from './layout.ts';

export type LabRole = 'server' | 'worker' | 'blank';

export interface PlannedNode {
  readonly name: string;
  readonly role: LabRole;
}

/** What a lab is made of. It is written once, before anything else is made. */
export interface Plan {
  readonly nodes: readonly PlannedNode[];
  /** How many networks each node is on, as eth0, eth1 and so on. */
  readonly networks: number;
  readonly internet: boolean;
  /** Nodes are virtual machines, and not namespaces. */
  readonly vm?: boolean | undefined;
  /** Keeps each node's /var in memory, at this many MiB, so that it can be filled. */
  readonly diskMiB?: number | undefined;
}

export const MOST_NODES = 32;
export const MOST_NETWORKS = 4;

export function planNodes(counts: Readonly<Record<LabRole, number>>): PlannedNode[] {
  return (['server', 'worker', 'blank'] as const).flatMap((role) =>
    Array.from({ length: counts[role] }, (_, index) => ({ name: `${role}${index + 1}`, role })),
  );
}

export function planFile(lab: Lab): Stored<Plan> {
  return storedFile(lab.plan, {
    parse(value) {
      const plan = value as Plan;
      if (!Array.isArray(plan.nodes)) {
        throw new Error('it lists no nodes');
      }
      return plan;
    },
  });
}
