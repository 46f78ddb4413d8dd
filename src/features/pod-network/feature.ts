import type { Feature } from '../../runtime/feature.ts';

export const podNetwork: Feature = {
  name: 'pod-network',
  daemon: { on: 'all', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
};
