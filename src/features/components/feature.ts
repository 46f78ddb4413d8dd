import type { Feature } from '../../runtime/feature.ts';

export const components: Feature = {
  name: 'components',
  commands: [
    {
      name: 'components',
      group: 'Build a cluster',
      summary: 'list, fetch or bundle the programs that nodes run',
      load: () => import('./commands/components.ts'),
    },
  ],
  daemon: { on: 'all', load: () => import('./part.ts') },
};
