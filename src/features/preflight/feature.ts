import type { Feature } from '../../runtime/feature.ts';

export const preflight: Feature = {
  name: 'preflight',
  checks: () => import('./checks.ts'),
};
