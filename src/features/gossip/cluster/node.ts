import type { NodeContext } from '../../../runtime/context.ts';

/** What gossip needs of the daemon that it runs in. */
export type ClusterNode = Pick<
  NodeContext,
  'config' | 'node' | 'cluster' | 'members' | 'liveServers' | 'updateNode' | 'updateCluster'
>;
