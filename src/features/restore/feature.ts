import type { Feature } from '../../runtime/feature.ts';

export const restore: Feature = {
  name: 'restore',
  shares: ['epoch.ts'],
  commands: [
    {
      name: 'restore',
      group: 'Back up and restore',
      summary: 'build the cluster again from a backup',
      load: () => import('./commands/restore.ts'),
    },
    {
      name: 'recover',
      group: 'Back up and restore',
      summary: 'go on with this server alone after the quorum is lost',
      load: () => import('./commands/recover.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
