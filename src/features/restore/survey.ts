// What a restore or recovery asks of a cluster's nodes before it begins.

import { createPublicKey } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { hasAddress } from '../../base/addresses.ts';
import { mapAtMost } from '../../base/concurrency.ts';
import { SECOND } from '../../base/time.ts';
import { ports } from '../../model/ports.ts';
import type { Member } from '../../runtime/members.ts';
import { callNode, type Host } from './call-node.ts';
import { type Notice, verifyNotice } from './epoch.ts';
import { verifyRevocations } from './revocations.ts';
import * as routes from './routes.ts';

export interface Survey {
  /** The servers that answer, with the node through which they do if this host cannot reach them. */
  readonly live: readonly (Host & { readonly through?: string })[];
  /** The servers of the newest epoch that any node knows. */
  readonly servers: readonly Member[];
  readonly epoch: number;
  readonly revoked: readonly string[];
}

const CALLS_AT_ONCE = 128;
/** Each round follows the addresses that the one before it learnt. */
const ROUNDS = 3;

/** Whether an API server of this cluster is at an address. It outlives its daemon, and its certificate may have run out. */
export async function servesApi(address: string, authority: string): Promise<boolean> {
  const socket = connect({ host: address, port: ports.api, rejectUnauthorized: false, ca: [] });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(3 * SECOND) });
    return socket.getPeerX509Certificate()?.verify(createPublicKey(authority)) ?? false;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

/** Asks these hosts, and the servers that they tell of, such as have joined or moved. It changes nothing on any. */
export async function surveyCluster(clusterId: string, authority: string, hosts: readonly Host[]): Promise<Survey> {
  const live = new Map<string, Survey['live'][number]>();
  const revoked = new Set<string>();
  let newest: Pick<Survey, 'epoch' | 'servers'> = { epoch: 0, servers: [] };
  const asked = new Set<string>();
  let next = [...hosts];
  const ask = async (host: Host): Promise<void> => {
    if (await hasAddress(host.address)) {
      return;
    }
    const [notice, standing, api] = await Promise.all([
      // A notice that is not genuine tells nothing.
      noticeOf(host, clusterId, authority).catch(() => undefined),
      callNode(host, routes.standing, { cluster: clusterId }),
      servesApi(host.address, authority),
    ]);
    // Release 0.1 gives no standing. Its servers name themselves in their notice.
    const listed = notice?.servers.find(({ address }) => address === host.address);
    if (api || (standing?.serves ?? listed)) {
      const known = listed ?? standing?.servers.find(({ address }) => address === host.address) ?? host;
      live.set(host.address, { name: known.name, address: host.address });
    }
    for (const { name, address, reached } of standing?.servers ?? []) {
      if (reached && !(await hasAddress(address)) && !live.has(address)) {
        live.set(address, { name, address, through: host.name });
      }
    }
    newest = notice && notice.epoch > newest.epoch ? notice : newest;
    next.push(...(notice?.servers ?? []), ...(standing?.servers ?? []));
    for (const group of verifyRevocations(standing?.revocations, authority)) {
      revoked.add(group);
    }
  };
  for (let round = 0; round < ROUNDS; round++) {
    const fresh = next.filter(({ address }) => !asked.has(address) && asked.add(address));
    next = [];
    await mapAtMost(CALLS_AT_ONCE, fresh, ask);
  }
  return { live: [...live.values()], servers: newest.servers, epoch: newest.epoch, revoked: [...revoked] };
}

async function noticeOf(host: Host, cluster: string, authority: string): Promise<Notice | undefined> {
  // As patient as for the standing, since a server that is not heard is taken for gone.
  const answer = await callNode(host, { ...routes.newerEpoch, timeout: 6 * SECOND }, { cluster, after: '0' });
  return answer?.notice && verifyNotice(answer.notice, cluster, authority);
}
