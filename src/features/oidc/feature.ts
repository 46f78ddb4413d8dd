import type { Feature } from '../../runtime/feature.ts';

export const oidc: Feature = {
  name: 'oidc',
  shares: ['authentication.ts'],
  daemon: { on: 'servers', load: () => import('./part.ts') },
};
