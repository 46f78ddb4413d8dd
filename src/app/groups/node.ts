import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'status',
    summary: "show the state of this node's programs",
    load: () => import('../../features/health/commands/status.ts'),
  },
  {
    name: 'events',
    summary: 'show what happened on this node, why, and who asked',
    load: () => import('../../features/health/commands/events.ts'),
  },
  {
    name: 'logs',
    summary: "show a program's or the daemon's log",
    load: () => import('../../features/health/commands/logs.ts'),
  },
  {
    name: 'maintenance',
    summary: 'suspend or resume all remedies',
    load: () => import('../../features/health/commands/maintenance.ts'),
  },
  {
    name: 'stop-pods',
    summary: "stop this node's pods, as a shutdown does",
    load: () => import('../../features/health/commands/stop-pods.ts'),
  },
];
