import type { Feature } from '../../runtime/feature.ts';

export const loadBalancer: Feature = {
  name: 'load-balancer',
};
