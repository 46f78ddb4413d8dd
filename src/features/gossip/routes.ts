import * as z from 'zod';
import { MINUTE, SECOND } from '../../base/time.ts';
import { memberSchema } from '../../runtime/members.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

const rowSchema = z.object({
  name: z.string(),
  address: z.string(),
  /** "unknown" for a member that is not in this node's address book. */
  role: z.enum(['server', 'worker', 'unknown']),
  state: z.enum(['alive', 'suspect', 'dead', 'left']),
});
export type MemberRow = z.output<typeof rowSchema>;

export const members = route({
  method: 'GET',
  path: '/v1/members',
  local: true,
  request: nothing,
  answer: z.looseObject({ members: z.array(rowSchema.loose()) }),
});

export const meet = route({
  method: 'POST',
  path: '/v1/gossip/meet',
  local: true,
  request: z.object({ address: z.string() }),
  answer: rowSchema.loose(),
  timeout: MINUTE,
});

const rotationSchema = z.object({
  updated: z.array(z.string()).readonly(),
  /** Out of reach. Each fetches the key from a server when it is back. */
  pending: z.array(z.string()).readonly(),
});
export type RotationResult = z.output<typeof rotationSchema>;

export const rotateKey = route({
  method: 'POST',
  path: '/v1/gossip/rotate-key',
  local: true,
  request: z.object({ requestedBy: z.string().max(300).default('root') }),
  answer: rotationSchema.loose(),
  timeout: 10 * MINUTE,
});

const keySchema = z.base64().refine((key) => [16, 24, 32].includes(Buffer.byteLength(key, 'base64')));

export const greeting = route({
  method: 'GET',
  path: '/v1/gossip/greeting',
  allow: 'members',
  request: nothing,
  answer: z.object({
    clusterId: z.string(),
    epoch: z.int(),
    server: memberSchema,
    ring: z.object({ version: z.int().min(0), keys: z.array(keySchema).min(1).max(4).readonly() }),
    /** For another server: whom it may give this ring. */
    entitled: z.array(z.string()).optional(),
  }),
  timeout: 3 * SECOND,
});

/** Tells a node to greet the caller, and gives the version of the ring that it then has. */
export const nudge = route({
  method: 'POST',
  path: '/v1/gossip/nudge',
  allow: 'servers',
  request: nothing,
  answer: z.object({ version: z.int() }),
  timeout: 4 * SECOND,
});
