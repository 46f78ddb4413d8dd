import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'members',
    summary: 'list the nodes and who is alive, even with the API down',
    load: () => import('../../features/gossip/commands/members.ts'),
  },
  {
    name: 'gossip',
    summary: 'change the gossip key, find a moved node, or run a lone member',
    load: () => import('../../features/gossip/commands/gossip.ts'),
  },
];
