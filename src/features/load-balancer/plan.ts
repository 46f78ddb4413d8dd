// What the servers tell the nodes: one ConfigMap, which every node may read. It is there only once the part is used.
import * as z from 'zod';
import { jsonIn } from '../../base/data.ts';
import { SYSTEM_CONFIG_MAPS } from '../../runtime/roster.ts';

export const RECORD_NAME = 'load-balancer';
export const RECORD_PATH: string = `${SYSTEM_CONFIG_MAPS}/${RECORD_NAME}`;

/** `plan`, and `server.NAME` for each server whose settings are not the default. */
export type RecordData = Readonly<Record<string, string>>;

/** Such as "80/tcp". Packet rules are made of these. */
export const portSchema = z.string().regex(/^\d{1,5}\/(tcp|udp|sctp)$/);

const planSchema = z.object({
  state: z.enum(['on', 'off', 'aside']),
  summary: z.string(),
  /** Whom the nodes report to, while a Service needs it. The term is new each time that the reports were forgotten. */
  leader: z.object({ name: z.string(), term: z.string() }).optional(),
  floating: z.array(
    z.object({ address: z.ipv4(), service: z.string(), ports: z.array(portSchema), candidates: z.array(z.string()) }),
  ),
  /** On the nodes' own addresses: the Service that each port is for. */
  ports: z.record(portSchema, z.string()),
  warnings: z.array(z.string()),
});

export type Plan = z.output<typeof planSchema>;
export type Floater = Plan['floating'][number];

export const UNUSED: Plan = {
  state: 'on',
  summary: 'no LoadBalancer Service',
  floating: [],
  ports: {},
  warnings: [],
};

export function planIn(text: string | undefined): Plan | undefined {
  return text === undefined ? undefined : planSchema.safeParse(jsonIn(text)).data;
}
