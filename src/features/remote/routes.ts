// A session is one run of a command on a node: two streams of bytes, each resumed by its offset after any break.
import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

const sessionId = z.string().regex(/^[0-9a-f]{32}$/);
const node = z.string().max(253);

const step = z.discriminatedUnion('do', [
  z.object({ do: z.literal('open') }),
  z.object({ do: z.literal('read'), session: sessionId, offset: z.int().min(0) }),
  z.object({ do: z.literal('write'), session: sessionId, offset: z.int().min(0), data: z.string() }),
]);
export type Step = z.output<typeof step>;

/** `session` answers an open, and `data`, in base64, a read. `gone` says that the node has no such session. */
const outcome = z.object({ session: sessionId.optional(), data: z.string().optional(), gone: z.boolean().optional() });
export type Outcome = z.output<typeof outcome>;

const admin = z.object({ user: z.string(), address: z.string(), looksOnly: z.boolean() });

/** Whether the caller gets in, and where else it may ask. */
export const welcome = route({
  method: 'GET',
  path: '/v1/admin/welcome',
  allow: 'admins',
  on: 'servers',
  request: nothing,
  answer: z.object({ name: node, servers: z.array(z.string()).max(100), apiAnswers: z.boolean() }),
});

/** An admin needs to reach only servers, which pass each step on to its node. */
export const adminStep = route({
  method: 'POST',
  path: '/v1/admin/session',
  allow: 'admins',
  on: 'servers',
  request: z.object({ node, step }),
  answer: outcome,
});

export const nodeStep = route({
  method: 'POST',
  path: '/v1/session',
  allow: 'servers',
  request: z.object({ admin, step }),
  answer: outcome,
  timeout: 30 * SECOND,
});
