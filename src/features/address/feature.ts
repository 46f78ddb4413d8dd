import type { Feature } from '../../runtime/feature.ts';

export const address: Feature = {
  name: 'address',
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
