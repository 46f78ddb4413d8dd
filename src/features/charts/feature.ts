import type { Feature } from '../../runtime/feature.ts';

export const charts: Feature = {
  name: 'charts',
  daemon: { on: 'servers', load: () => import('./part.ts') },
  news: { since: '0.2.0', load: () => import('./news.ts') },
};
