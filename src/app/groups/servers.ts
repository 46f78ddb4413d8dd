import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'validate',
    summary: 'judge the health of the whole cluster',
    load: () => import('../../features/doctor/commands/validate.ts'),
  },
  {
    name: 'node',
    summary: 'remove a node from the cluster',
    load: () => import('../../features/removal/commands/node.ts'),
  },
  {
    name: 'etcd',
    summary: "replace this server's etcd data with the others'",
    load: () => import('../../features/etcd/commands/etcd.ts'),
  },
];
