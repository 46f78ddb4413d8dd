import type { Feature } from '../../runtime/feature.ts';
import type { RemovalService } from './part.ts';

export const removal: Feature<RemovalService> = {
  name: 'removal',
  shares: ['leave.ts', 'liveness.ts', 'record.ts', 'retire.ts'],
  commands: [
    {
      name: 'node',
      group: 'Look after the cluster',
      summary: 'remove a node from the cluster',
      load: () => import('./commands/node.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
