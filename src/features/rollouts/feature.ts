import type { Feature } from '../../runtime/feature.ts';
import type { RolloutsService } from './part.ts';

export const rollouts: Feature<RolloutsService> = {
  name: 'rollouts',
  shares: [
    'commands/apply.ts',
    'node/host.ts',
    'node/revert.ts',
    'node/state.ts',
    'print-preview.ts',
    'resources/pool.ts',
    'rollout/before-upgrade.ts',
    'rollout/controller-manager.ts',
    'rollout/joining.ts',
    'rollout/operator.ts',
    'rollout/preview.ts',
    'rollout/problems.ts',
    'rollout/report.ts',
  ],
  commands: [
    {
      name: 'apply',
      group: 'Change the cluster',
      summary: 'apply ClusterConfigs, MachineConfigs and pools, and roll them out',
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
    {
      name: 'uncordon',
      group: 'Change the cluster',
      summary: 'let a drained node take pods again',
      load: () => import('./commands/uncordon.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
  metrics: () => import('./metrics.ts'),
};
