import type { Feature } from '../../runtime/feature.ts';

export const floating: Feature = {
  name: 'floating',
};
