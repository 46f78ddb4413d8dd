import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'preflight',
    summary: 'check that this host can become a node',
    load: () => import('../../features/enrolment/commands/preflight.ts'),
  },
  {
    name: 'config',
    summary: 'check a config before it is used',
    load: () => import('../../features/config/commands/config.ts'),
  },
  {
    name: 'reset',
    summary: 'remove what holdfast made on this host',
    load: () => import('../../features/reset/commands/reset.ts'),
  },
];
