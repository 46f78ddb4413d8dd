import * as z from 'zod';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';
import { renderedSchema } from './config/render.ts';
import { orderSchema } from './resources/node-record.ts';

/** Starts an update of this node alone. Its result appears in the node's update state. */
export const fixLocally = route({
  method: 'POST',
  path: '/v1/updates/fix',
  local: true,
  request: z.object({ order: orderSchema, target: renderedSchema, base: renderedSchema.optional() }),
  answer: nothing,
});
