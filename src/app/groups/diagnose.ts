import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'doctor',
    summary: 'examine this node, whoever set it up',
    load: () => import('../../features/doctor/commands/doctor.ts'),
  },
  {
    name: 'explain',
    summary: 'say what logs from any Kubernetes node show',
    load: () => import('../../features/doctor/commands/explain.ts'),
  },
  {
    name: 'bundle',
    summary: 'write a support archive, with secrets removed',
    load: () => import('../../features/doctor/commands/bundle.ts'),
  },
];
