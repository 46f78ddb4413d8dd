import * as z from 'zod';
import { codeOf, messageOf } from '../../../base/errors.ts';
import { Refusal, Unavailable } from '../../../runtime/routes/call.ts';
import type { EtcdReport } from '../../etcd/report.ts';
import type { Asked, NodeReport } from './observation.ts';

const text = z.string();
const target = z.object({ node: text, address: text, port: z.number() });

const nodeReport: z.ZodType<NodeReport> = z.object({
  bootId: text,
  programs: z.array(z.object({ name: text, phase: text, reason: text })),
  unreachable: z.array(target),
  problems: z
    .array(z.object({ id: text, severity: z.enum(['fault', 'warning']).catch('fault'), message: text, fix: text }))
    .optional(),
  tooLarge: z.array(target.extend({ mtu: z.number() })).optional(),
  versions: z.object({ holdfast: text, etcd: text }).optional(),
  settings: z.record(text, text).optional(),
  services: z.array(text).optional(),
});

/** What the checks lean on. The rest passes as it is. */
const etcdReport = z.discriminatedUnion('state', [
  z.looseObject({ state: z.literal('down'), reason: text }),
  z.looseObject({ state: z.literal('starting') }),
  z.looseObject({
    state: z.enum(['in-quorum', 'no-quorum', 'learner']),
    status: z.looseObject({ clusterId: text }),
    members: z.array(z.looseObject({ id: text.regex(/^\d+$/), name: text })),
    alarms: z.array(z.looseObject({ alarm: text })),
  }),
]);

export async function ask<T>(work: Promise<T>): Promise<Asked<T>> {
  try {
    return { value: await work };
  } catch (error) {
    if (error instanceof z.ZodError) {
      const [issue] = error.issues;
      return { error: `${issue?.path.join('.') || 'the answer'}: ${issue?.message}`, how: 'malformed' };
    }
    const answered = error instanceof Refusal || error instanceof Unavailable;
    const how = answered ? 'declined' : codeOf(error) === 'ECONNREFUSED' ? 'refused' : undefined;
    return { error: messageOf(error), how };
  }
}

/** One daemon's odd answer is that node's fault, and must not cost the judgement of the others. */
export function askNodeReport(answer: Promise<unknown>): Promise<Asked<NodeReport>> {
  return ask(answer.then((value) => nodeReport.parse(value)));
}

export function askEtcdReport(answer: Promise<EtcdReport>): Promise<Asked<EtcdReport>> {
  const checked = async (): Promise<EtcdReport> => {
    etcdReport.parse(await answer);
    return answer;
  };
  return ask(checked());
}
