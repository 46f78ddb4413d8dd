import type { Feature } from '../../runtime/feature.ts';

export const containerRuntime: Feature = {
  name: 'container-runtime',
  shares: ['cni-plugins.ts', 'drop-ins.ts', 'usual-sockets.ts'],
  daemon: { on: 'all', load: () => import('./part.ts') },
  news: { since: '0.2.0', load: () => import('./news.ts') },
  traces: () => import('./usual-sockets.ts'),
};
