import * as z from 'zod';
import { SECOND } from '../../base/time.ts';
import { disruptionSchema } from '../../runtime/disruption.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

const text = z.string().transform((value) => value.slice(0, 2000));
const few = <Item extends z.ZodType>(item: Item) => z.array(item).transform((items) => items.slice(-100));

/** Of a node's status, only what the page shows, and cut to size: one odd answer must not cost the view of the others. */
const overviewSchema = z.object({
  status: z.object({
    versions: z.object({ kubernetes: text.optional() }),
    leading: z.boolean(),
    backup: z.object({ problem: text.optional() }).optional(),
    maintenance: z.object({ since: text }).optional(),
    disruption: disruptionSchema.optional(),
    problems: few(z.object({ id: text.optional(), severity: text, message: text, fix: text })).optional(),
    lostContainers: few(z.object({ description: text })).default([]),
    programs: few(z.object({ name: text, phase: text, reason: text, restarts: z.number(), log: few(text) })).default(
      [],
    ),
  }),
  findings: few(z.object({ severity: text, title: text, fix: text })),
  events: few(z.object({ time: text, component: text, action: text, message: text, requestedBy: text.optional() })),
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
  timeout: 2 * SECOND,
});
