import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'backup',
    summary: "save etcd's data, the keys and the config in one file",
    load: () => import('../../features/backups/commands/backup.ts'),
  },
  {
    name: 'restore',
    summary: 'build the cluster again from a backup',
    load: () => import('../../features/restore/commands/restore.ts'),
  },
  {
    name: 'recover',
    summary: 'go on with this server alone after the quorum is lost',
    load: () => import('../../features/restore/commands/recover.ts'),
  },
  {
    name: 'upgrade',
    summary: 'move every node to new versions, one at a time',
    load: () => import('../../features/upgrades/commands/upgrade.ts'),
  },
  {
    name: 'manifests',
    summary: "show how this server's manifests folder was applied",
    load: () => import('../../features/manifests/commands/manifests.ts'),
  },
];
