import type { Feature } from '../../runtime/feature.ts';

export const registries: Feature = {
  name: 'registries',
  shares: ['files.ts', 'host-files.ts', 'hosts.ts', 'usual-folder.ts'],
  daemon: { on: 'all', load: () => import('./part.ts') },
  checks: () => import('./checks.ts'),
};
