import type { Feature } from '../../runtime/feature.ts';

export const config: Feature = {
  name: 'config',
  shares: ['from-environment.ts', 'await-trial.ts', 'given.ts', 'running-config.ts'],
  commands: [
    {
      name: 'config',
      group: 'Look at a node',
      summary: 'check a config before it is used',
      load: () => import('./commands/config.ts'),
    },
  ],
};
