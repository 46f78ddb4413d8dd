import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { SECOND } from '../../../base/time.ts';
import { nodeApi } from '../../../runtime/clients.ts';
import { type Member, membersFile } from '../../../runtime/members.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { callMember } from '../../../runtime/routes/call-peer.ts';
import type { NodeState } from '../../../runtime/state.ts';
import { ask, type Observation } from '../../doctor/validate/observation.ts';
import { observeCluster } from '../../doctor/validate/observe.ts';
import { members } from '../../gossip/routes.ts';
import { type NodeOverview, overview } from '../routes.ts';

export interface Roster {
  readonly clusterName: string;
  /** The server that says so. */
  readonly seenFrom: string;
  readonly members: readonly Member[];
  readonly gossip: Observation['gossip'];
}

/** All that the status page asks of a cluster. */
export interface PageSource {
  /** It may be down. */
  readonly api: Kubernetes;
  /** Asked every second. While it fails, the page says that it is out of date, and why. */
  roster(): Promise<Roster>;
  overview(member: Member): Promise<NodeOverview>;
  /** What `holdfast validate` sees. It has every node try the network, so it is asked seldom. */
  observe(): Promise<Observation>;
}

/** Goes by the addresses on this server's disk, and so needs neither its daemon nor the API. */
export function localSource({ node, cluster }: NodeState): PageSource {
  return {
    api: nodeApi(),
    async roster() {
      const [book, gossip] = await Promise.all([
        membersFile.read(),
        ask(callDaemon(members, {}, { timeout: 2 * SECOND }).then((answer) => answer.members)),
      ]);
      return { clusterName: cluster.clusterName, seenFrom: node.name, members: book?.members ?? [], gossip };
    },
    overview: (member) => callMember(cluster, member, overview, {}),
    observe: () => observeCluster(cluster),
  };
}
