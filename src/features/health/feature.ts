import type { Feature } from '../../runtime/feature.ts';
import type { HealthService } from './part.ts';

export const health: Feature<HealthService> = {
  name: 'health',
  shares: [
    'await-ready.ts',
    'daemon-unit.ts',
    'lock-line.ts',
    'maintenance.ts',
    'notes.ts',
    'probes.ts',
    'restart.ts',
    'runtime/shutdown.ts',
    'status.ts',
    'timeline.ts',
    'units.ts',
    'vitals.ts',
  ],
  commands: [
    {
      name: 'status',
      group: 'Look at a node',
      summary: "show the state of this node's programs",
      load: () => import('./commands/status.ts'),
    },
    {
      name: 'events',
      group: 'Look at a node',
      summary: 'show what happened on this node, why, and who asked',
      load: () => import('./commands/events.ts'),
    },
    {
      name: 'logs',
      group: 'Look at a node',
      summary: "show a program's or the daemon's log",
      load: () => import('./commands/logs.ts'),
    },
    {
      name: 'maintenance',
      group: 'Look at a node',
      summary: 'suspend or resume all remedies',
      load: () => import('./commands/maintenance.ts'),
    },
    {
      name: 'stop-pods',
      group: 'Look at a node',
      summary: "stop this node's pods, as a shutdown does",
      load: () => import('./commands/stop-pods.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
  checks: () => import('./checks.ts'),
  metrics: () => import('./metrics.ts'),
};
