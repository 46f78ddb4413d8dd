import type { Feature } from '../../runtime/feature.ts';

export const kernelLimits: Feature = {
  name: 'kernel-limits',
  daemon: { on: 'all', load: () => import('./part.ts') },
};
