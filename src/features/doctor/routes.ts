import * as z from 'zod';
import { addOnSchema } from '../../model/add-on.ts';
import { diagnosisSchema, findingSchema } from '../../model/finding.ts';
import { problemSchema } from '../../model/problems.ts';
import { nothing } from '../../runtime/routes/common.ts';
import { route } from '../../runtime/routes/route.ts';

/** The answer quotes the node's logs, which one worker has no business reading of another. */
export const diagnose = route({
  method: 'GET',
  path: '/v1/doctor',
  allow: 'servers',
  request: nothing,
  answer: z.object({
    diagnosis: diagnosisSchema.extend({ findings: z.array(findingSchema.loose()) }),
    /** The node's clock as it answered. */
    time: z.number(),
  }),
});

export const TARGET_LIMIT = 16;

/** An address in the pod range, and the node that it is on. */
const target = z.object({ node: z.string().max(300), address: z.ipv4(), port: z.int().min(1).max(65535) });
export type Target = z.output<typeof target>;

/** What `holdfast validate` asks of each node. */
export const nodeReport = route({
  method: 'POST',
  path: '/v1/node/report',
  allow: 'servers',
  request: z.object({ targets: z.array(target).max(TARGET_LIMIT) }),
  answer: z.object({
    bootId: z.string(),
    programs: z.array(z.object({ name: z.string(), phase: z.string(), reason: z.string() })),
    /** Of the targets that it was given. */
    unreachable: z.array(target),
    // Release 0.1 sends none of the rest.
    versions: z.object({ holdfast: z.string(), etcd: z.string() }).optional(),
    /** Of a server: a digest of each setting that all servers should share. */
    settings: z.record(z.string(), z.string()).optional(),
    /** Where each of those was set, unless it is the default. */
    sources: z.record(z.string(), z.string()).optional(),
    problems: z.array(problemSchema.extend({ severity: z.enum(['fault', 'warning']).catch('fault') })).optional(),
    /** The targets that small packets reach, and those of the tunnel's full size do not. */
    tooLarge: z.array(target.extend({ mtu: z.number() })).optional(),
    /** What failed of a Service and a DNS name. */
    services: z.array(z.string()).optional(),
    addOns: z.array(addOnSchema.extend({ flaws: z.array(z.string()) })).optional(),
  }),
});
export type NodeReport = z.output<typeof nodeReport.answer>;
