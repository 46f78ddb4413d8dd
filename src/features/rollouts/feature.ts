import type { Feature } from '../../runtime/feature.ts';
import type { RolloutsService } from './part.ts';

export const rollouts: Feature<RolloutsService> = {
  name: 'rollouts',
  commands: [
    {
      name: 'apply',
      group: 'Change the cluster',
      summary: "apply MachineConfigs and pools, holdfast's or OpenShift's",
      load: () => import('./commands/apply.ts'),
    },
    {
      name: 'rollout',
      group: 'Change the cluster',
      summary: 'follow, pause, resume or undo a roll-out, or reboot node by node',
      load: () => import('./commands/rollout.ts'),
    },
    {
      name: 'drain',
      group: 'Change the cluster',
      summary: 'cordon a node and evict its pods',
      load: () => import('./commands/drain.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
  metrics: () => import('./metrics.ts'),
};
