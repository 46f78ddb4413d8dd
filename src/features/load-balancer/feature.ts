import type { Feature } from '../../runtime/feature.ts';

export const loadBalancer: Feature = {
  name: 'load-balancer',
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
  news: { since: '0.2.0', load: () => import('./news.ts') },
};
