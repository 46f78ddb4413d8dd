import type { Feature } from '../../runtime/feature.ts';

export const importing: Feature = {
  name: 'import',
  shares: ['adopt.ts'],
  commands: [
    {
      name: 'import',
      group: 'Build a cluster',
      summary: 'turn kubeadm, k3s, RKE2 or kops files into a config',
      load: () => import('./commands/import.ts'),
    },
  ],
};
