import type { Feature } from '../../runtime/feature.ts';

export const preflight: Feature = {
  name: 'preflight',
  shares: ['checks/conflicts.ts', 'checks/system.ts', 'ignore-option.ts', 'preflight.ts'],
  checks: () => import('./checks.ts'),
};
