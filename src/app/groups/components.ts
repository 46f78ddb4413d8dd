import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'components',
    summary: 'list, fetch or bundle the programs that nodes run',
    load: () => import('../../features/components/commands/components.ts'),
  },
];
