import type { Feature } from '../../runtime/feature.ts';

export const stateFiles: Feature = {
  name: 'state-files',
  shares: ['part.ts', 'settle.ts'],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
};
