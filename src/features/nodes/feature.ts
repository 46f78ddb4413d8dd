import type { Feature } from '../../runtime/feature.ts';

export const nodes: Feature = {
  name: 'nodes',
  shares: ['carried-marks.ts'],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
