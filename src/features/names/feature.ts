import type { Feature } from '../../runtime/feature.ts';

export const names: Feature = {
  name: 'names',
  daemon: { on: 'all', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
};
