import type { Feature } from '../../runtime/feature.ts';

export const volumes: Feature = {
  name: 'volumes',
  shares: ['objects.ts'],
  commands: [
    {
      name: 'volumes',
      group: 'Look after the cluster',
      summary: "list local volumes, and get a deleted claim's data back",
      load: () => import('./commands/volumes.ts'),
    },
  ],
  routes: () => import('./routes.ts'),
  daemon: { on: 'all', load: () => import('./part.ts') },
  traces: () => import('./traces.ts'),
  news: { since: '0.2.0', load: () => import('./news.ts') },
};
