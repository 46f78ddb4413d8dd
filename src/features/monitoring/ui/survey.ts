import { mapAtMost } from '../../../base/concurrency.ts';
import { messageOf } from '../../../base/errors.ts';
import { SECOND } from '../../../base/time.ts';
import { collections } from '../../../model/resources.ts';
import { nodeApi } from '../../../runtime/clients.ts';
import { type Member, membersFile } from '../../../runtime/members.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import type { NodeState } from '../../../runtime/state.ts';
import { members } from '../../gossip/routes.ts';
import type { Pool } from '../../rollouts/resources/pool.ts';
import { type NodeOverview, overview } from '../routes.ts';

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
    const gossip = await callDaemon(members, {}, { timeout }).catch(() => undefined);
    return mapAtMost(AT_ONCE, (await membersFile.read())?.members ?? [], async (member) => {
      const { name, role, address } = member;
      const known = {
        name,
        role,
        address,
        gossip: gossip?.members.find((one) => one.name === name)?.state ?? 'unknown',
      };
      // A dead node is still asked, since it may be gossip that is blocked, but it is not waited for long.
      const call = { timeout: known.gossip === 'dead' ? timeout / 4 : undefined };
      try {
        const answer =
          name === node.name ? callDaemon(overview, {}, call) : callMember(cluster, member, overview, {}, call);
        return { ...known, overview: await answer, silence: undefined };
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
