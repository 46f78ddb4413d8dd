import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { addOnSchema } from '../../model/add-on.ts';
import { programStateSchema } from '../../model/program-state.ts';
import { disruptionSchema } from '../../runtime/disruption.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';
import { etcdReport } from '../etcd/routes.ts';

const text = z.string().transform((value) => value.slice(0, 2000));
const few = <Item extends z.ZodType>(item: Item) => z.array(item).transform((items) => items.slice(-100));
const severity = z.enum(['fault', 'warning']).catch('fault');

/** Each is a percentage. The disk is the fullest of those that hold the programs' data. */
const usageSchema = z.object({ minutesAgo: z.number(), cpu: z.number(), memory: z.number(), disk: z.number() });

export type Usage = z.output<typeof usageSchema>;

/** Of a node's status, only what the page shows, and cut to size: one odd answer must not cost the view of the others. */
const overviewSchema = z.object({
  status: z.object({
    versions: z.object({ kubernetes: text.optional() }),
    leading: z.boolean(),
    maintenance: z.object({ since: text, by: text, reason: text, until: text.optional() }).optional(),
    disruption: disruptionSchema.optional(),
    problems: few(z.object({ id: text, severity, message: text, fix: text })).default([]),
    lostContainers: few(z.object({ id: text, description: text })).default([]),
    programs: few(programStateSchema.extend({ reason: text, log: few(text) })).default([]),
    addOns: few(addOnSchema).optional(),
  }),
  findings: few(z.object({ severity: text, title: text, fix: text, line: text.optional() })),
  events: few(z.object({ time: text, component: text, action: text, message: text, requestedBy: text.optional() })),
  // Release 0.1 sends none of the rest.
  bootId: text.optional(),
  /** Oldest first. */
  usage: few(usageSchema).optional(),
  /** The next to expire. */
  certificate: z.object({ name: text, expires: text, renews: text.optional(), state: text, note: text }).optional(),
  /** These are of servers. `leftAt` is the time of the newest backup that is known to have left the host. */
  backup: z.object({ takenAt: text.optional(), leftAt: text.optional() }).optional(),
  etcd: etcdReport.answer.optional(),
  etcdQuota: z.number().optional(),
});

export type NodeOverview = z.output<typeof overviewSchema>;

/** What a node tells the status page about itself. */
export const overview = route({
  method: 'GET',
  path: '/v1/overview',
  allow: 'servers',
  local: true,
  request: nothing,
  answer: overviewSchema,
  timeout: 4 * SECOND,
});
