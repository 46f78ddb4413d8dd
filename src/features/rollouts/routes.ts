import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';
import { renderedSchema } from './config/render.ts';
import { layerSchema } from './resources/cluster-config.ts';
import { orderSchema } from './resources/node-record.ts';

/** Starts an update of this node alone. Its result appears in the node's update state. */
export const fixLocally = route({
  method: 'POST',
  path: '/v1/updates/fix',
  local: true,
  request: z.object({ order: orderSchema, target: renderedSchema, base: renderedSchema.optional() }),
  answer: nothing,
});

/** Says what ClusterConfigs would do to this node, and changes nothing. With `tries` its programs are asked too. */
export const foreseeSettings = route({
  method: 'POST',
  path: '/v1/updates/foresee',
  allow: 'servers',
  request: z.object({ layers: z.array(layerSchema).readonly(), tries: z.boolean() }),
  answer: z.object({
    restart: z.array(z.string()),
    /** The settings in which the host's own files win. */
    overridden: z.array(z.string()),
    /** `isOwn`: it is the host's files that are at fault. */
    refusal: z.object({ reason: z.string(), isOwn: z.boolean() }).optional(),
  }),
  timeout: 45 * SECOND,
});
