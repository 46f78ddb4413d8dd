import type { Feature } from '../../runtime/feature.ts';
import type { FloatingService } from './part.ts';

export const floating: Feature<FloatingService> = {
  name: 'floating',
  shares: ['claim.ts', 'guard.ts'],
  daemon: { on: 'all', load: () => import('./part.ts') },
  traces: () => import('./traces.ts'),
};
