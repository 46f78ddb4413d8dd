import { Etcd, type EtcdAlarm, type EtcdMember, type EtcdStatus } from '../../base/clients/etcd.ts';
import { request } from '../../base/clients/http.ts';
import { messageOf, succeeds } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { Member } from '../../runtime/members.ts';
import { readCredentials } from '../../runtime/pki/files.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { ETCD_URL } from './program.ts';

export const ETCD_REPORT_PATH = '/v1/etcd/report';

/** One server's etcd as that server sees it. Its client port is on loopback, so only its own daemon can ask. */
export type EtcdReport =
  | { readonly state: 'down'; readonly reason: string }
  /** It runs, but serves no client until it has been part of a quorum once. */
  | { readonly state: 'starting' }
  | {
      readonly state: 'in-quorum' | 'no-quorum' | 'learner';
      readonly status: EtcdStatus;
      readonly members: readonly EtcdMember[];
      readonly alarms: readonly EtcdAlarm[];
    };

export async function localEtcd(timeout?: number): Promise<Etcd> {
  return new Etcd({ url: ETCD_URL, tls: await readCredentials('etcd-client'), timeout });
}

export async function reportOnEtcd(): Promise<EtcdReport> {
  try {
    const etcd = await localEtcd(2 * SECOND);
    const status = await etcd.status();
    if (status.isLearner) {
      return { state: 'learner', status, members: [], alarms: [] };
    }
    const [members, inQuorum, alarms] = await Promise.all([
      etcd.members(),
      succeeds(etcd.confirmQuorum()),
      etcd.alarms().catch(() => []),
    ]);
    return { state: inQuorum ? 'in-quorum' : 'no-quorum', status, members, alarms };
  } catch (error) {
    return (await isRunning()) ? { state: 'starting' } : { state: 'down', reason: messageOf(error) };
  }
}

/** The metrics port answers from the start. */
function isRunning(): Promise<boolean> {
  return succeeds(request({ url: `http://127.0.0.1:${ports.etcdMetrics}/metrics`, timeout: SECOND }));
}

export function askForEtcdReport(cluster: { readonly clusterName: string }, server: Member): Promise<EtcdReport> {
  return callMember(cluster, server, { path: ETCD_REPORT_PATH, timeout: 5 * SECOND });
}
