import type { Feature } from '../../runtime/feature.ts';

export const ingress: Feature = {
  name: 'ingress',
};
