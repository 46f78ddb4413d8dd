import type { Feature } from '../../runtime/feature.ts';
import type { GossipService } from './part.ts';

export const gossip: Feature<GossipService> = {
  name: 'gossip',
  shares: ['cluster/keys.ts', 'cluster/presence.ts', 'wire/endpoint.ts'],
  commands: [
    {
      name: 'members',
      group: 'Look after the cluster',
      summary: 'list the nodes and who is alive, even with the API down',
      load: () => import('./commands/members.ts'),
    },
    {
      name: 'gossip',
      group: 'Look after the cluster',
      summary: 'change the gossip key, find a moved node, or run a lone member',
      load: () => import('./commands/gossip.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
  metrics: () => import('./metrics.ts'),
};
