import type { Feature } from '../../runtime/feature.ts';

export const doctor: Feature = {
  name: 'doctor',
  shares: [
    'live/isolated.ts',
    'validate/judge.ts',
    'validate/judgement.ts',
    'validate/observation.ts',
    'validate/observe.ts',
  ],
  commands: [
    {
      name: 'validate',
      group: 'Look after the cluster',
      summary: 'judge the health of the whole cluster',
      load: () => import('./commands/validate.ts'),
    },
    {
      name: 'doctor',
      group: 'Find a fault',
      summary: 'examine this node, whoever set it up',
      load: () => import('./commands/doctor.ts'),
    },
    {
      name: 'bundle',
      group: 'Find a fault',
      summary: 'write a support archive, with secrets removed',
      load: () => import('./commands/bundle.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
  routes: () => import('./routes.ts'),
  checks: () => import('./checks.ts'),
};
