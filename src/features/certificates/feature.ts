import type { Feature } from '../../runtime/feature.ts';

export const certificates: Feature = {
  name: 'certificates',
  shares: ['hello.ts', 'kubeconfig/access.ts', 'kubeconfig/extension.ts', 'inventory.ts', 'signing.ts'],
  commands: [
    {
      name: 'certs',
      group: 'Look at a node',
      summary: "list or renew this node's certificates",
      load: () => import('./commands/certs.ts'),
    },
    {
      name: 'kubeconfig',
      group: 'Look after the cluster',
      summary: 'issue, list or revoke credentials for kubectl',
      load: () => import('./commands/kubeconfig.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
  checks: () => import('./checks.ts'),
  metrics: () => import('./metrics.ts'),
};
