import type { Feature } from '../../runtime/feature.ts';

export const ingress: Feature = {
  name: 'ingress',
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
