import * as z from 'zod';
import { mapAtMost } from '../../../base/concurrency.ts';
import { messageOf } from '../../../base/errors.ts';
import { SECOND } from '../../../base/time.ts';
import { collections } from '../../../model/resources.ts';
import { nodeApi } from '../../../runtime/clients.ts';
import { type Member, membersFile } from '../../../runtime/members.ts';
import { OVERVIEW_PATH } from '../../../runtime/observed.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import type { NodeState } from '../../../runtime/state.ts';
import type { MemberRow } from '../../gossip/cluster/presence.ts';
import type { Pool } from '../../rollouts/resources/pool.ts';

export interface NodeView extends Pick<Member, 'name' | 'role' | 'address'> {
  /** Its state in this node's gossip. */
  readonly gossip: string;
  /** Its latest answer, which is an old one while `silence` is set. */
  readonly overview: NodeOverview | undefined;
  /** Why it gave no answer this time. */
  readonly silence: string | undefined;
}

export interface ClusterView {
  readonly clusterName: string;
  readonly seenFrom: string;
  readonly time: string;
  readonly nodes: readonly NodeView[];
  /** As last read, while `apiProblem` is set. */
  readonly pools: readonly Pool[];
  readonly apiProblem: string | undefined;
}

const text = z.string().transform((value) => value.slice(0, 2000));
const few = <T>(item: z.ZodType<T>): z.ZodType<T[]> => z.array(item).transform((items) => items.slice(-100));

/** The part of an overview that the page shows. One node's odd answer must not cost the view of the others. */
const overviewSchema = z.object({
  status: z.object({
    versions: z.object({ kubernetes: text.optional() }),
    leading: z.boolean(),
    backup: z.object({ problem: text.optional() }).optional(),
    maintenance: z.object({}).optional(),
    problems: few(z.object({ id: text.optional(), severity: text, message: text, fix: text })).optional(),
    lostContainers: few(z.object({})).default([]),
    programs: few(z.object({ name: text, phase: text, reason: text, restarts: z.number(), log: few(text) })).default(
      [],
    ),
  }),
  findings: few(z.object({ severity: text, title: text, fix: text })),
  events: few(z.object({ time: text, component: text, action: text, message: text, requestedBy: text.optional() })),
});

export type NodeOverview = z.output<typeof overviewSchema>;

const timeout = 2 * SECOND;
const AT_ONCE = 32;

/** Gives a function that asks every daemon for itself, by the addresses on this server's disk. Only pools need the API. */
export function surveyor({ node, cluster }: NodeState): () => Promise<ClusterView> {
  const api = nodeApi();
  let last: ClusterView | undefined;
  const readPools = async (): Promise<Pick<ClusterView, 'pools' | 'apiProblem'>> => {
    try {
      return {
        pools: await api.list<Pool>(collections.pools, { timeout, waitWhenThrottled: false }),
        apiProblem: undefined,
      };
    } catch (error) {
      return { pools: last?.pools ?? [], apiProblem: messageOf(error) };
    }
  };
  const readNodes = async (): Promise<NodeView[]> => {
    const gossip = await callDaemon<{ members: MemberRow[] }>({ path: '/v1/members', timeout }).catch(() => undefined);
    return mapAtMost(AT_ONCE, (await membersFile.read())?.members ?? [], async (member) => {
      const { name, role, address } = member;
      const known = {
        name,
        role,
        address,
        gossip: gossip?.members.find((one) => one.name === name)?.state ?? 'unknown',
      };
      // A dead node is still asked, since it may be gossip that is blocked, but it is not waited for long.
      const call = { path: OVERVIEW_PATH, timeout: known.gossip === 'dead' ? timeout / 4 : timeout };
      try {
        const overview = await (name === node.name ? callDaemon(call) : callMember(cluster, member, call));
        return { ...known, overview: overviewSchema.parse(overview), silence: undefined };
      } catch (error) {
        return {
          ...known,
          overview: last?.nodes.find((one) => one.name === name)?.overview,
          silence: messageOf(error),
        };
      }
    });
  };
  return async () => {
    const [nodes, pools] = await Promise.all([readNodes(), readPools()]);
    last = { clusterName: cluster.clusterName, seenFrom: node.name, time: new Date().toISOString(), nodes, ...pools };
    return last;
  };
}
