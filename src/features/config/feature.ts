import type { Feature } from '../../runtime/feature.ts';

export const config: Feature = {
  name: 'config',
  shares: [
    'await-trial.ts',
    'from-environment.ts',
    'given.ts',
    'origins.ts',
    'running-config.ts',
    'trial/look.ts',
    'trial/outcome.ts',
    'trial/standing.ts',
    'trial/verdict.ts',
    'try/try-on-programs.ts',
    'with-cluster.ts',
  ],
  commands: [
    {
      name: 'config',
      group: 'Look at a node',
      summary: 'check a config, put it in force, or show where each value came from',
      load: () => import('./commands/config.ts'),
    },
  ],
};
