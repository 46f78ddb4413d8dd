import * as z from 'zod';
import type { KubernetesObject } from '../../../base/clients/kubernetes-types.ts';

export const orderSchema = z.object({
  /** Unique. A node carries out each order once. */
  id: z.string(),
  config: z.string(),
  /** Reboot even if the config needs none. */
  reboot: z.boolean(),
  /** Why, in words, for the node's timeline. */
  cause: z.string(),
  requestedBy: z.string(),
  /** The pool's values when the order was given. */
  restartedAt: z.string(),
  resumedAt: z.string(),
  healthTimeoutSeconds: z.int(),
  minHealthySeconds: z.int(),
  /** The operator has agreed to lose a local fix. */
  discard: z.boolean().optional(),
});

export const REBOOT_REQUIRED_FILE = '/var/run/reboot-required';
/** The cause of an order that answers that file. */
export const REBOOT_REQUIRED = `${REBOOT_REQUIRED_FILE} asks for it`;

/** What the leading server tells one node to do. */
export type Order = z.infer<typeof orderSchema>;

export const recordSpecSchema = z.object({
  pool: z.string(),
  repairDrift: z.boolean(),
  /** The pool's `restartedAt` that this node has satisfied. */
  restartedAt: z.string(),
  order: orderSchema.optional(),
  /** Echoes the node's `drainRequest` once it is drained. From then on the order cannot be withdrawn. */
  drained: z.string().optional(),
  /** What holds up the drain. */
  drainWaitsFor: z.string().optional(),
  /** The objects under which the node got its files. See rollout/evidence.ts. */
  basis: z.string().optional(),
  /** The UID of the Node whose labels put it in its pool. */
  nodeUid: z.string().optional(),
  /** Why the roll-out has stopped at this node or passed it over, for the node's own status. */
  stopped: z.object({ state: z.string(), reason: z.string() }).optional(),
});

const WORKING = ['Preparing', 'Draining', 'Applying', 'Rebooting', 'Verifying', 'RollingBack'] as const;
/** Failed: the node put its files back, and is still less healthy than before. */
export const OUTCOMES = ['Done', 'Withdrawn', 'Refused', 'RolledBack', 'Failed'] as const;
export type Outcome = (typeof OUTCOMES)[number];
export type WorkingPhase = (typeof WORKING)[number];

export const MOST_SUBJECTS = 1000;

const message = z.string().max(4000);
const names = z.array(z.string().max(64)).max(2000);

export const driftSchema = z.object({
  path: z.string().max(1024),
  problem: message,
  /** Only nodes of release 0.1 fill this. A file's content does not belong in the API. */
  diff: message.optional(),
});
export type Drift = z.infer<typeof driftSchema>;

export const hostFactsSchema = z.object({
  users: names,
  groups: names,
  /** Why kernel arguments cannot be set safely here, if they cannot. */
  noKernelArguments: message.optional(),
});
export type HostFacts = z.infer<typeof hostFactsSchema>;

export const recordStatusSchema = z.object({
  /** The rendered config that the node runs. Absent before its first. */
  config: z.string().max(253).optional(),
  /** A fix that was applied on the node itself lies on top of `config`. */
  fixedLocally: z.boolean().optional(),
  /** The order under way, or else the last one. */
  order: orderSchema.optional(),
  phase: z.enum(['Idle', ...WORKING, ...OUTCOMES]),
  message: message.optional(),
  diagnosis: z.array(message).max(10).optional(),
  drainRequest: z.string().max(253).optional(),
  rebootRequired: z.boolean().optional(),
  inMaintenance: z.boolean().optional(),
  drift: z.array(driftSchema).max(20).optional(),
  host: hostFactsSchema.optional(),
  /** The paths and settings in `config`, for when that has gone from the API. */
  manages: z.array(z.string().max(1100)).max(MOST_SUBJECTS).optional(),
});

export type RecordSpec = z.infer<typeof recordSpecSchema>;
export type RecordStatus = z.infer<typeof recordStatusSchema>;

/** A MachineConfigNode. The leading server writes its spec; the node can write only its status. */
export interface NodeRecord extends KubernetesObject {
  readonly spec: RecordSpec;
  readonly status?: RecordStatus | undefined;
}

export function isWorking(status: RecordStatus | undefined): boolean {
  return WORKING.some((phase) => phase === status?.phase);
}

export function hasFailed(status: RecordStatus | undefined): boolean {
  return status?.phase === 'Refused' || status?.phase === 'RolledBack' || status?.phase === 'Failed';
}
