import * as z from 'zod';
import { taint } from '../../model/config/values.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** Tells a member that its Node was deleted and has been made again. */
export const nodeRemade = route({
  method: 'POST',
  path: '/v1/node-remade',
  allow: 'servers',
  request: nothing,
  answer: nothing,
});

/** A worker asks for the taints of its own config, which it may not set itself. Its Node shows what was granted. */
export const ownTaints = route({
  method: 'POST',
  path: '/v1/own-taints',
  allow: 'members',
  on: 'servers',
  request: z.object({ add: z.array(taint).max(256), lift: z.array(taint).max(256) }),
  answer: nothing,
});
