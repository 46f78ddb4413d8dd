import type { Feature } from '../../runtime/feature.ts';

export const networkPolicy: Feature = {
  name: 'network-policy',
};
