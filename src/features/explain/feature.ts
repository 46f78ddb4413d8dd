import type { Feature } from '../../runtime/feature.ts';

export const explain: Feature = {
  name: 'explain',
};
