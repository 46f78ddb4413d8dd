import type { Node, Pod } from '../../../base/clients/kubernetes-types.ts';
import type { Problem } from '../../../model/problems.ts';
import type { Member } from '../../../runtime/members.ts';
import type { Outcome } from '../../balancer/verdict.ts';
import type { EtcdReport } from '../../etcd/report.ts';

export const NODE_REPORT_PATH = '/v1/node/report';
export const TARGET_LIMIT = 16;

/** An address in the pod range, and the node that it is on. */
export interface Target {
  readonly node: string;
  readonly address: string;
  readonly port: number;
}

/** What a daemon says of its own node. */
export interface NodeReport {
  readonly bootId: string;
  readonly programs: readonly Readonly<Record<'name' | 'phase' | 'reason', string>>[];
  /** Of the targets that it was given. */
  readonly unreachable: readonly Target[];
  // Release 0.1 sends none of the rest.
  readonly versions?: Readonly<Record<'holdfast' | 'etcd', string>> | undefined;
  /** Of a server: a digest of each setting that all servers should share. */
  readonly settings?: Readonly<Record<string, string>> | undefined;
  readonly problems?: readonly Problem[] | undefined;
  /** The targets that small packets reach, and those of the tunnel's full size do not. */
  readonly tooLarge?: readonly (Target & { readonly mtu: number })[] | undefined;
  /** What failed of a Service and a DNS name. */
  readonly services?: readonly string[] | undefined;
}

/** An answer, or why there is none. */
export type Asked<T> =
  | { readonly value: T; readonly error?: undefined }
  | { readonly value?: undefined; readonly error: string; readonly how?: Silence };

/** `refused`: the host is on, and nothing listens. With the other two the daemon answered: with an error, or oddly. */
export type Silence = 'refused' | 'declined' | 'malformed' | undefined;

export interface MemberObservation {
  readonly member: Member;
  readonly targets: readonly Target[];
  readonly report: Asked<NodeReport>;
  /** These two are for servers. */
  readonly etcd?: Asked<EtcdReport> | undefined;
  readonly api?: Outcome | undefined;
}

export interface GossipEntry {
  readonly name: string;
  readonly address: string;
  readonly state: string;
}

export interface Observation {
  readonly members: readonly MemberObservation[];
  readonly nodes: Asked<readonly Node[]>;
  /** The pods of kube-system. */
  readonly pods: Asked<readonly Pod[]>;
  readonly gossip: Asked<readonly GossipEntry[]>;
}
