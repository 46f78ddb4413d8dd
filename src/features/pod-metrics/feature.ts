import type { Feature } from '../../runtime/feature.ts';

export const podMetrics: Feature = {
  name: 'pod-metrics',
};
