import type { Node, Pod } from '../../../base/clients/kubernetes-types.ts';
import { codeOf, messageOf } from '../../../base/errors.ts';
import type { Member } from '../../../runtime/members.ts';
import { Malformed, Refusal, Unavailable } from '../../../runtime/routes/call.ts';
import type { Outcome } from '../../balancer/verdict.ts';
import type { EtcdReport } from '../../etcd/report.ts';
import type { MemberRow } from '../../gossip/routes.ts';
import type { NodeReport, Target } from '../routes.ts';

/** An answer, or why there is none. */
export type Asked<T> =
  | { readonly value: T; readonly error?: undefined }
  | { readonly value?: undefined; readonly error: string; readonly how?: Silence };

/** `refused`: the host is on, and nothing listens. With the other two the daemon answered: with an error, or oddly. */
type Silence = 'refused' | 'declined' | 'malformed' | undefined;

export interface MemberObservation {
  readonly member: Member;
  readonly targets: readonly Target[];
  readonly report: Asked<NodeReport>;
  /** These two are for servers. */
  readonly etcd?: Asked<EtcdReport> | undefined;
  readonly api?: Outcome | undefined;
}

export interface Observation {
  readonly members: readonly MemberObservation[];
  readonly nodes: Asked<readonly Node[]>;
  /** The pods of kube-system. */
  readonly pods: Asked<readonly Pod[]>;
  readonly gossip: Asked<readonly Pick<MemberRow, 'name' | 'state'>[]>;
  /** A NetworkPolicy limits who may call the DNS pods, so it says nothing that a host cannot. */
  readonly dnsIsGuarded?: boolean;
}

/** One daemon's silence or odd answer is that node's fault, and must not cost the judgement of the others. */
export async function ask<T>(work: Promise<T>): Promise<Asked<T>> {
  try {
    return { value: await work };
  } catch (error) {
    return { error: messageOf(error), how: silenceOf(error) };
  }
}

function silenceOf(error: unknown): Silence {
  if (error instanceof Refusal || error instanceof Unavailable) {
    return error instanceof Malformed ? 'malformed' : 'declined';
  }
  return codeOf(error) === 'ECONNREFUSED' ? 'refused' : undefined;
}
