import { Etcd } from '../../base/clients/etcd.ts';
import { request } from '../../base/clients/http.ts';
import { messageOf, succeeds } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { Member } from '../../runtime/members.ts';
import { readCredentials } from '../../runtime/pki/files.ts';
import type { AnswerOf } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import type { Frozen } from '../../runtime/routes/route.ts';
import { ETCD_URL } from './program.ts';
import { etcdReport } from './routes.ts';

export type EtcdReport = Frozen<AnswerOf<typeof etcdReport>>;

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
    // The metrics port answers from the start.
    const runs = await succeeds(request({ url: `http://127.0.0.1:${ports.etcdMetrics}/metrics`, timeout: SECOND }));
    return runs ? { state: 'starting' } : { state: 'down', reason: messageOf(error) };
  }
}

export function askForEtcdReport(cluster: { readonly clusterName: string }, server: Member): Promise<EtcdReport> {
  return callMember(cluster, server, etcdReport, {});
}
