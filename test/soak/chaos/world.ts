import type { Kubernetes } from '../../../src/base/clients/kubernetes.ts';
import { SECOND } from '../../../src/base/time.ts';
import type { Patience } from '../../support/eventually.ts';
import type { TestLab } from '../../support/lab.ts';

/** The cluster under test, and what the soak knows must be true of it. */
export interface World {
  readonly lab: TestLab;
  readonly api: Kubernetes;
  /** The cluster's name for each lab node. A worker that joins again takes a new one, so that the old must stay dead. */
  readonly names: Map<string, string>;
  readonly servers: readonly string[];
  readonly hasApplication: boolean;
  /** The release of the last upgrade. */
  release?: string | undefined;
  /** What the last roll-out put in ROLLED_FILE. */
  rolledOut?: string;
}

/** What the pauses of the probes and clients are multiplied by. With five servers, they would leave two cores no time to heal. */
export function paceOf({ servers }: World): number {
  return servers.length > 3 ? 3 : 1;
}

export const ROLLED_FILE = '/etc/soak/round';
/** For one request, and for the cluster to heal. */
export const QUICK = { timeout: 5 * SECOND };
export const PATIENCE: Patience = { timeout: 100 * SECOND, interval: 700 };
