import { type CommandEntry, GROUPS } from '../runtime/cli/entry.ts';
import { features } from './features.ts';

const own: readonly CommandEntry[] = [
  {
    name: 'daemon',
    group: 'Other',
    summary: "run this node's daemon, as holdfast.service does",
    load: () => import('./commands/daemon.ts'),
  },
  {
    name: 'completion',
    group: 'Other',
    summary: 'print a completion script for a shell',
    load: () => import('./commands/completion.ts'),
  },
];

/** In the order of `--help`: by task and, within one, from the workflows down to what they are made of. */
export const commands: readonly CommandEntry[] = [
  ...features.toReversed().flatMap((feature) => feature.commands ?? []),
  ...own,
].sort((one, other) => GROUPS.indexOf(one.group) - GROUPS.indexOf(other.group));
