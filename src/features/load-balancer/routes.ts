import * as z from 'zod';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';
import { portSchema } from './plan.ts';

const ipv4s = z.array(z.ipv4()).max(1024);

const reportSchema = z.object({
  /** The host's addresses, each with its prefix length. */
  networks: z.array(z.cidrv4()).max(1024),
  routers: ipv4s,
  /** Of the plan's ports, those that the host was seen to use, and those that it was seen not to. */
  busyPorts: z.array(portSchema),
  freePorts: z.array(portSchema),
  /** The plan's addresses for which some other host answers. */
  taken: ipv4s,
});

export type Report = z.output<typeof reportSchema>;

/** A node tells the leading server about its host. */
export const report = route({
  method: 'POST',
  path: '/v1/load-balancer/report',
  allow: 'members',
  on: 'servers',
  request: reportSchema,
  answer: nothing,
});

/** Has a node read the plan now. While there is nothing in the plan, no node watches it. */
export const nudge = route({
  method: 'POST',
  path: '/v1/load-balancer/nudge',
  allow: 'servers',
  request: nothing,
  answer: nothing,
});
