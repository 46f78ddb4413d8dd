import type { Feature } from '../../runtime/feature.ts';

export const fleet: Feature = {
  name: 'fleet',
  commands: [
    {
      name: 'fleet',
      group: 'Build a cluster',
      summary: 'turn a list of SSH hosts into a cluster',
      load: () => import('./commands/fleet.ts'),
    },
  ],
};
