import type { Feature } from '../../runtime/feature.ts';

export const reset: Feature = {
  name: 'reset',
  shares: ['footprint.ts', 'places.ts'],
  commands: [
    {
      name: 'reset',
      group: 'Build a cluster',
      summary: 'remove what holdfast made on this host',
      load: () => import('./commands/reset.ts'),
    },
  ],
};
