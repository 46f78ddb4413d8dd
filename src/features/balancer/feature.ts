import type { Feature } from '../../runtime/feature.ts';

export const balancer: Feature = {
  name: 'balancer',
  programs: () => import('./program.ts'),
  daemon: { on: 'all', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
  metrics: () => import('./metrics.ts'),
};
