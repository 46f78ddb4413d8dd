// For those who ask the balancer. Its own process takes only the types, since zod would double its memory.
import * as z from 'zod';
import { ports } from '../../model/ports.ts';
import { type CallOptions, callRoute } from '../../runtime/routes/call.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';
import { CONDITIONS } from './verdict.ts';

const serverSchema = z.object({
  name: z.string(),
  address: z.string(),
  port: z.int(),
  // The balancer outlives an upgrade of the daemon, so either may be the newer.
  condition: z.enum(CONDITIONS).catch('unknown'),
  reason: z.string().optional(),
  connections: z.int(),
  /** Connections that the balancer has closed because this server failed. */
  evicted: z.int(),
});
const stateSchema = z.object({
  format: z.int(),
  servers: z.array(serverSchema),
  /** Milliseconds since the last server was ready, while none is. */
  noneReadyFor: z.number().optional(),
});

export type ServerState = z.output<typeof serverSchema>;
export type BalancerState = z.output<typeof stateSchema>;

export const BALANCER_STATE_URL: string = `http://127.0.0.1:${ports.balancerStatus}/state`;

const state = route({ method: 'GET', path: '/state', request: nothing, answer: stateSchema });

/** How this node's balancer sees each API server. */
export function readBalancerState(options: CallOptions): Promise<BalancerState> {
  return callRoute({ name: 'the balancer', at: () => ({ url: BALANCER_STATE_URL }) }, state, {}, options);
}
