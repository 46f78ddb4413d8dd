import type { Feature } from '../../runtime/feature.ts';

export const upgrades: Feature = {
  name: 'upgrades',
  shares: ['history.ts'],
  commands: [
    {
      name: 'upgrade',
      group: 'Change the cluster',
      summary: 'move every node to new versions, one at a time',
      load: () => import('./commands/upgrade.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
