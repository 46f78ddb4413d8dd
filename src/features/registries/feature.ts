import type { Feature } from '../../runtime/feature.ts';

export const registries: Feature = {
  name: 'registries',
};
