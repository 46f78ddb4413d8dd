import type { Feature } from '../../runtime/feature.ts';

export const podMetrics: Feature = {
  name: 'pod-metrics',
  daemon: { on: 'servers', load: () => import('./part.ts') },
  news: { since: '0.2.0', load: () => import('./news.ts') },
};
