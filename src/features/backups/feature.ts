import type { Feature } from '../../runtime/feature.ts';

export const backups: Feature = {
  name: 'backups',
  shares: [
    'archive.ts',
    'ask-daemon.ts',
    'database.ts',
    'ledger.ts',
    'named-files.ts',
    'passphrase.ts',
    'retention.ts',
    'room.ts',
    's3/source.ts',
    'set-aside.ts',
    'take.ts',
  ],
  commands: [
    {
      name: 'backup',
      group: 'Back up and restore',
      summary: "save etcd's data, the keys and the config in one file",
      load: () => import('./commands/backup.ts'),
    },
  ],
  daemon: { on: 'servers', load: () => import('./part.ts') },
  metrics: () => import('./metrics.ts'),
};
