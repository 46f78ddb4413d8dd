import type { Feature } from '../../runtime/feature.ts';

export const virtualAddress: Feature = {
  name: 'virtual-address',
  shares: ['usable.ts'],
  daemon: { on: 'servers', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
};
