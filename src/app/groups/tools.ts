import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'import',
    summary: 'turn kubeadm, k3s, RKE2 or kops files into a config',
    load: () => import('../../features/import/commands/import.ts'),
  },
  {
    name: 'kubeconfig',
    summary: 'print or merge credentials for kubectl',
    load: () => import('../../features/certificates/commands/kubeconfig.ts'),
  },
  {
    name: 'ui',
    summary: 'serve a read-only status page on loopback',
    load: () => import('../../features/monitoring/commands/ui.ts'),
  },
  {
    name: 'completion',
    summary: 'print a completion script for a shell',
    load: () => import('../commands/completion.ts'),
  },
];
