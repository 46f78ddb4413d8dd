import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'lab',
    summary: 'run a cluster on this machine, and throw faults at it',
    load: () => import('../../lab/commands/lab.ts'),
  },
];
