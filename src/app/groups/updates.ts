import type { CommandEntry } from '../../runtime/cli/entry.ts';

export const commands: readonly CommandEntry[] = [
  {
    name: 'apply',
    summary: "apply MachineConfigs and pools, holdfast's or OpenShift's",
    load: () => import('../../features/rollouts/commands/apply.ts'),
  },
  {
    name: 'rollout',
    summary: 'follow, pause, resume or undo a roll-out, or reboot node by node',
    load: () => import('../../features/rollouts/commands/rollout.ts'),
  },
  {
    name: 'drain',
    summary: 'cordon a node and evict its pods',
    load: () => import('../../features/rollouts/commands/drain.ts'),
  },
];
