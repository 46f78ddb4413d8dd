import type { Feature } from '../../runtime/feature.ts';

export const volumes: Feature = {
  name: 'volumes',
};
