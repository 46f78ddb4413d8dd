// The cluster's one disruption lock: a Lease under which all that takes nodes out of service takes turns.
import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { Kubernetes } from '../base/clients/kubernetes.ts';
import type { Lease } from '../base/clients/kubernetes-types.ts';
import { Mirror } from '../base/clients/kubernetes-watch.ts';
import { someOf } from '../base/text.ts';
import { SECOND } from '../base/time.ts';
import { SYSTEM_NAMESPACE } from '../model/names.ts';

const LEASES = `/apis/coordination.k8s.io/v1/namespaces/${SYSTEM_NAMESPACE}/leases`;
const ANNOTATION = 'holdfast.dev/disruption';
export const LOCK_NAME = 'disruption';
export const LOCK_PATH: string = `${LEASES}/${LOCK_NAME}`;

/** A claim that has not been renewed for this long is void, unless a roll-out has nodes at work. */
export const CLAIM_LIFE: number = 30 * SECOND;

const claimSchema = z.looseObject({
  id: z.string(),
  /** Such as roll-out, upgrade, removal or defragmentation. */
  purpose: z.string(),
  /** The server that does the work. */
  server: z.string(),
  nodes: z.array(z.string()).readonly(),
  since: z.string(),
  /** New at each renewal. */
  beat: z.string(),
});

/** The lock, and the key `disruption` of a server's status. While one waits, roll-outs begin on no further node. */
export const disruptionSchema = z.looseObject({ holder: claimSchema.optional(), waiting: claimSchema.optional() });

export type Claim = z.infer<typeof claimSchema>;
export type Lock = z.infer<typeof disruptionSchema>;
export type Intent = Pick<Claim, 'purpose' | 'server' | 'nodes'>;

export function claimOf(id: string, { purpose, server, nodes }: Intent, since = new Date().toISOString()): Claim {
  return { id, purpose, server, nodes, since, beat: randomUUID() };
}

/** Such as "the removal of worker2". */
export function describeClaim({ purpose, nodes }: Intent): string {
  return `the ${purpose} ${purpose === 'removal' ? 'of' : 'on'} ${someOf(nodes)}`;
}

/** A Lease that is missing, or that holdfast did not write, holds nobody back. */
export function lockOf(lease: Lease | undefined): Lock {
  try {
    return disruptionSchema.parse(JSON.parse(lease?.metadata.annotations?.[ANNOTATION] ?? '{}'));
  } catch {
    return {};
  }
}

/** Fails with 409 if anybody has written since `seen` was read. */
export function writeLock(
  api: Pick<Kubernetes, 'create' | 'replace'>,
  seen: Lease | undefined,
  lock: Lock,
  signal?: AbortSignal,
): Promise<Lease> {
  const { holder } = lock;
  const annotations = { ...seen?.metadata.annotations, [ANNOTATION]: JSON.stringify(lock) };
  const lease = {
    metadata: { ...seen?.metadata, name: LOCK_NAME, annotations },
    spec: { holderIdentity: holder ? `${holder.purpose} by ${holder.server}` : '' },
  };
  const options = { signal, timeout: CLAIM_LIFE / 6, waitWhenThrottled: false };
  return seen ? api.replace<Lease>(LOCK_PATH, lease, options) : api.create<Lease>(LEASES, lease, options);
}

export function watchLock(api: Kubernetes): Mirror<Lease> {
  return new Mirror<Lease>(api, { path: LEASES, fieldSelector: `metadata.name=${LOCK_NAME}`, project: (each) => each });
}

/** Tells live claims from void ones. No two clocks are compared: it must itself see a claim unchanged for its life. */
export class ClaimWatch {
  #beat: string | undefined;
  #since = 0;

  ifAlive(claim: Claim | undefined, now: number): Claim | undefined {
    if (claim?.beat !== this.#beat) {
      this.#beat = claim?.beat;
      this.#since = now;
    }
    return now - this.#since < CLAIM_LIFE ? claim : undefined;
  }
}

/** What a pool's status says of its roll-out. Release 0.1 writes it too, though it knows no lock. */
export interface PoolProgress {
  readonly nodes?: readonly { readonly name: string; readonly state: string }[] | undefined;
  readonly halt?: { readonly node: string } | undefined;
}

const AT_REST = ['Waiting', 'Down', 'Held', 'Refused', 'RolledBack', 'Failed'];

/** The nodes between their order and their uncordon. The one at which a pool has halted is left to an operator. */
export function nodesAtWork({ nodes = [], halt }: PoolProgress = {}): string[] {
  return nodes.filter(({ name, state }) => !AT_REST.includes(state) && name !== halt?.node).map(({ name }) => name);
}
