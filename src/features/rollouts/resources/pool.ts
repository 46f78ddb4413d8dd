import * as z from 'zod';
import type { Condition, KubernetesObject } from '../../../base/clients/kubernetes-types.ts';
import { DAY, HOUR, parseDuration, SECOND } from '../../../base/time.ts';
import { EVERY_POOL, SERVER_POOL, WORKER_POOL } from '../../../model/resources.ts';
import { BadField, parseAt } from './fields.ts';
import { rulesSchema } from './machine-config.ts';

export const WEEKDAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'] as const;

function duration(least: number, most: number, range: string): z.ZodString {
  return z
    .string()
    .regex(/^([0-9]{1,6}(s|m|h|d)){1,4}$/, { error: 'is not a duration, such as 90s or 2h30m', abort: true })
    .refine((text) => parseDuration(text) >= least && parseDuration(text) <= most, `must be from ${range}`);
}

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en-US', { timeZone }));
  } catch {
    return false;
  }
}

const windowSchema = z.strictObject({
  days: z.array(z.enum(WEEKDAYS)).min(1).optional().describe('The days on which it opens. Every day by default.'),
  start: z.string().regex(/^([01]?[0-9]|2[0-3]):[0-5][0-9]$/, 'is not a time of day, such as "02:00"'),
  duration: duration(60 * SECOND, 7 * DAY, '1m to 7d'),
  timeZone: z.string().refine(isTimeZone, 'is not a time zone, such as Europe/Berlin').optional(),
});

const selectorSchema = z.strictObject({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(
      z.strictObject({
        key: z.string(),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
        values: z.array(z.string()).optional(),
      }),
    )
    .optional(),
});

export const poolSpecSchema = z.strictObject({
  machineConfigSelector: selectorSchema.optional().describe("By default, configs whose role label is the pool's name."),
  nodeSelector: selectorSchema.optional().describe('The workers in a pool of your own.'),
  maxUnavailable: z
    .union([z.int().min(0), z.string().regex(/^(100|[0-9]{1,2})%$/)], 'is neither a number nor a percentage')
    .optional(),
  paused: z.boolean().optional(),
  maintenanceWindows: z.array(windowSchema).max(20).optional(),
  acceptDowntime: z.boolean().optional().describe('Always lets one or two servers roll, which interrupts the API.'),
  healthTimeout: duration(5 * SECOND, 6 * HOUR, '5s to 6h')
    .optional()
    .describe('How long a node may be less healthy than before until it rolls back. 2m by default.'),
  minHealthy: duration(0, HOUR, '0s to 1h')
    .optional()
    .describe('How long a node must stay healthy to count as updated. 2s by default.'),
  firstMinHealthy: duration(0, HOUR, '0s to 1h')
    .optional()
    .describe('The same for the node that tries a config before the others. minHealthy if that is set, or else 1m.'),
  drift: z.enum(['Report', 'Repair']).optional(),
  ignoreRebootRequired: z
    .boolean()
    .optional()
    .describe('False reboots nodes that ask for it. By default only a pool with a maintenance window does.'),
  disruption: rulesSchema.optional(),
  versions: z.record(z.string(), z.string()).optional().describe('Set by "holdfast upgrade".'),
  restartedAt: z.string().optional().describe('Set by "holdfast rollout restart". A new value reboots each node.'),
  resumedAt: z.string().optional().describe('Set by "holdfast rollout resume". A new value lifts a halt.'),
  undo: z
    .strictObject({ to: z.string(), insteadOf: z.string(), clusterConfig: z.string().optional() })
    .optional()
    .describe('Set by "holdfast rollout undo". It holds until the configs change.'),
});

export type PoolSpec = z.infer<typeof poolSpecSchema>;
export type MaintenanceWindow = z.infer<typeof windowSchema>;

/** The failure that stopped a roll-out. It holds for one config and one value of `resumedAt`. */
export const haltSchema = z.object({
  node: z.string(),
  config: z.string(),
  resumedAt: z.string(),
  reason: z.string(),
  /** The node is away, and the halt ends when it is back. */
  untilBack: z.boolean().optional(),
});
export type Halt = z.infer<typeof haltSchema>;

export const progressSchema = z.object({ name: z.string(), state: z.string(), waitingFor: z.string() });
export type NodeProgress = z.infer<typeof progressSchema>;

/** Whether the pool goes on without this node. */
export function isPassedOver({ state }: NodeProgress): boolean {
  return state === 'Down' || state === 'Held' || state === 'Refused';
}

export const poolStatusSchema = z.object({
  observedGeneration: z.int().optional(),
  /** What the pool's configs render to. */
  rendered: z.string().optional(),
  /** What its nodes should run: the same, unless it was undone. */
  target: z.string().optional(),
  /** Configs that reached every node that could take them, newest first. */
  history: z.array(z.string()).optional(),
  halt: haltSchema.optional(),
  machineCount: z.int(),
  updatedMachineCount: z.int(),
  readyMachineCount: z.int(),
  unavailableMachineCount: z.int(),
  degradedMachineCount: z.int(),
  /** The first of the nodes that are not yet updated, those at work first. */
  nodes: z.array(progressSchema).optional(),
});
export type PoolStatus = z.infer<typeof poolStatusSchema> & { readonly conditions?: readonly Condition[] };

export interface Pool extends KubernetesObject {
  readonly spec?: PoolSpec;
  readonly status?: PoolStatus | undefined;
}

/** Why the pool or its configs do not render, if they do not. */
export function renderFaultOf({ status }: Pool): string | undefined {
  return status?.conditions?.find((each) => each.type === 'RenderDegraded' && each.status === 'True')?.message;
}

// The NodeRestriction admission plugin keeps a kubelet from setting these on its own Node.
const PROTECTED_LABEL = /^(node-role\.kubernetes\.io|([a-z0-9.-]+\.)?node-restriction\.kubernetes\.io)\//;

export function parsePoolSpec(name: string, value: unknown): PoolSpec {
  const spec = parseAt(poolSpecSchema, value ?? {}, ['spec']);
  const at = ['spec', 'nodeSelector'];
  const { matchLabels = {}, matchExpressions = [] } = spec.nodeSelector ?? {};
  const keys = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  if (name === EVERY_POOL || name.length > 63) {
    throw new BadField(['metadata', 'name'], `a pool's name is at most 63 characters long, and not "${EVERY_POOL}"`);
  }
  if (name === SERVER_POOL || name === WORKER_POOL) {
    if (spec.nodeSelector) {
      throw new BadField(at, `the pool ${name} takes its nodes by their role, and has no selector`);
    }
  } else if (keys.length === 0) {
    throw new BadField(at, `is needed, such as matchLabels: {node-role.kubernetes.io/${name}: ""}`);
  }
  const open = keys.find((key) => !PROTECTED_LABEL.test(key));
  if (open !== undefined) {
    const advice = 'use a label under node-role.kubernetes.io/ or node-restriction.kubernetes.io/';
    throw new BadField(at, `a kubelet could set the label ${open} and so read this pool's files; ${advice}`);
  }
  return spec;
}
