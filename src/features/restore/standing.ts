// What a restore asks of a cluster's nodes before it begins. Its host has no key that they know, so anyone who knows
// the cluster's id is answered. Whatever could do harm if it were false is signed with the cluster's authority.

import { createPublicKey } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import * as z from 'zod';
import { mapAtMost } from '../../base/concurrency.ts';
import { SECOND } from '../../base/time.ts';
import * as value from '../../model/config/values.ts';
import { ports } from '../../model/ports.ts';
import type { Member } from '../../runtime/members.ts';
import { EPOCH_PATH, verifyNotice } from './epoch.ts';
import { callNode } from './epoch-keeper.ts';
import { verifyRevocations } from './revocations.ts';

export const STANDING_PATH = '/v1/epoch/standing';

const standingSchema = z.object({
  /** Whether this is a server that has not been retired. */
  serves: z.boolean(),
  /** The servers in the node's address book, each with whether the node reaches its API now. */
  servers: z.array(z.object({ name: value.nodeName, address: value.address, reached: z.boolean() })).max(32),
  revocations: z.unknown().optional(),
});
export type Standing = z.output<typeof standingSchema>;

export interface Host {
  readonly name: string;
  readonly address: string;
}

export interface Survey {
  /** The servers that answer, with the node through which they do if this host cannot reach them. */
  readonly live: readonly (Host & { readonly through?: string })[];
  /** The servers of the newest epoch that any node knows. */
  readonly servers: readonly Member[];
  readonly epoch: number;
  readonly revoked: readonly string[];
}

export interface Surveyed {
  readonly clusterId: string;
  readonly authority: string;
  readonly hosts: readonly Host[];
  isOwn(address: string): Promise<boolean>;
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

/** Asks these hosts, and the servers that they tell of. It changes nothing on any of them. */
export async function surveyCluster({ clusterId, authority, hosts, isOwn }: Surveyed): Promise<Survey> {
  const live = new Map<string, Survey['live'][number]>();
  const revoked = new Set<string>();
  let newest: Pick<Survey, 'epoch' | 'servers'> = { epoch: 0, servers: [] };
  const asked = new Set<string>();
  let next = [...hosts];
  const ask = async (host: Host): Promise<void> => {
    if (await isOwn(host.address)) {
      return;
    }
    const { notice, standing, groups, api } = await askHost(host, clusterId, authority);
    // Release 0.1 gives no standing. Its servers name themselves in their notice.
    const listed = notice?.servers.find(({ address }) => address === host.address);
    if (api || (standing?.serves ?? listed)) {
      const known = listed ?? standing?.servers.find(({ address }) => address === host.address) ?? host;
      live.set(host.address, { name: known.name, address: host.address });
    }
    for (const { name, address, reached } of standing?.servers ?? []) {
      if (reached && !(await isOwn(address)) && !live.has(address)) {
        live.set(address, { name, address, through: host.name });
      }
    }
    newest = notice && notice.epoch > newest.epoch ? notice : newest;
    next.push(...(notice?.servers ?? []), ...(standing?.servers ?? []));
    for (const group of groups) {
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

/** A host that is down, or whatever else has its address now, tells nothing. */
async function askHost(host: Host, clusterId: string, authority: string) {
  const get = (path: string): Promise<unknown> =>
    callNode(host, { path: `${path}?cluster=${clusterId}&after=0`, timeout: 6 * SECOND }).catch(() => undefined);
  const [notice, standing, api] = await Promise.all([
    get(EPOCH_PATH)
      .then((answer) => verifyNotice((answer as { notice?: unknown }).notice, clusterId, authority).notice)
      .catch(() => undefined),
    get(STANDING_PATH).then((answer) => standingSchema.safeParse(answer).data),
    servesApi(host.address, authority),
  ]);
  return { notice, standing, api, groups: verifyRevocations(standing?.revocations, authority) };
}
