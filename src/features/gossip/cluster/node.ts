import type { Watched } from '../../../base/tasks.ts';
import type { Config } from '../../../model/config/schema.ts';
import type { MemberBook } from '../../../runtime/members.ts';
import type { ClusterRecord, NodeRecord } from '../../../runtime/state.ts';

/** What gossip needs of the daemon that it runs in. */
export interface ClusterNode {
  readonly config: Watched<Config>;
  readonly node: Watched<NodeRecord>;
  readonly cluster: Watched<ClusterRecord>;
  readonly members: MemberBook;
  readonly liveServers: Watched<readonly string[]>;
  updateNode(change: Partial<NodeRecord>): Promise<void>;
  updateCluster(change: Partial<ClusterRecord>): Promise<void>;
}
