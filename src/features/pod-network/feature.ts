import type { Feature } from '../../runtime/feature.ts';

export const podNetwork: Feature = {
  name: 'pod-network',
  shares: ['cni.ts', 'keeper.ts', 'network.ts', 'plan.ts', 'pod-range.ts', 'saved-rules.ts'],
  daemon: { on: 'all', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
};
