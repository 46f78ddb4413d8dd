import type { Feature } from '../../runtime/feature.ts';

export const kubernetes: Feature = {
  name: 'kubernetes',
  shares: ['access.ts', 'api-files.ts'],
  programs: () => import('./programs/all.ts'),
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
