import type { Feature } from '../../runtime/feature.ts';

export const networkPolicy: Feature = {
  name: 'network-policy',
  shares: ['head-start.ts', 'objects.ts', 'going-back.ts'],
  routes: () => import('./routes.ts'),
  daemon: { on: 'all', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
  traces: () => import('./traces.ts'),
  news: { since: '0.2.0', load: () => import('./news.ts') },
};
