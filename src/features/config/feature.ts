import type { Feature } from '../../runtime/feature.ts';

export const config: Feature = {
  name: 'config',
  commands: [
    {
      name: 'config',
      group: 'Look at a node',
      summary: 'check a config before it is used',
      load: () => import('./commands/config.ts'),
    },
  ],
};
