import type { CommandEntry } from '../runtime/cli/entry.ts';
import { commands as cluster } from './groups/cluster.ts';
import { commands as components } from './groups/components.ts';
import { commands as diagnose } from './groups/diagnose.ts';
import { commands as host } from './groups/host.ts';
import { commands as lab } from './groups/lab.ts';
import { commands as lifecycle } from './groups/lifecycle.ts';
import { commands as membership } from './groups/membership.ts';
import { commands as node } from './groups/node.ts';
import { commands as servers } from './groups/servers.ts';
import { commands as tools } from './groups/tools.ts';
import { commands as updates } from './groups/updates.ts';

/** The commands, under their headings in `--help`. */
export const groups: Readonly<Record<string, readonly CommandEntry[]>> = {
  'Build a cluster': [...cluster, ...host, ...components],
  'Look at a node': node,
  'Look after the cluster': [...membership, ...servers, ...lifecycle],
  'Configure hosts': updates,
  'Find a fault': diagnose,
  'Try it out': lab,
  Other: tools,
};
