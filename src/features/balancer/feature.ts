import type { Feature } from '../../runtime/feature.ts';

export const balancer: Feature = {
  name: 'balancer',
  programs: () => import('./program.ts'),
  daemon: { on: 'all', load: () => import('./part.ts') },
};
