import type { Feature } from '../runtime/feature.ts';

export const lab: Feature = {
  name: 'lab',
  commands: [
    {
      name: 'lab',
      group: 'Try it out',
      summary: 'run a cluster on this machine, and throw faults at it',
      load: () => import('./commands/lab.ts'),
    },
  ],
};
