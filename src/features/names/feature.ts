import type { Feature } from '../../runtime/feature.ts';

export const names: Feature = {
  name: 'names',
  shares: ['hosts.ts', 'zone.ts'],
  daemon: { on: 'all', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
};
