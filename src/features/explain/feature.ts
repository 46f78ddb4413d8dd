import type { Feature } from '../../runtime/feature.ts';

export const explain: Feature = {
  name: 'explain',
  shares: [
    'analysis.ts',
    'bundle-layout.ts',
    'causes/catalogue.ts',
    'live.ts',
    'outputs.ts',
    'print.ts',
    'reason/rank.ts',
    'redact.ts',
  ],
  commands: [
    {
      name: 'explain',
      group: 'Find a fault',
      summary: 'say what logs from any Kubernetes node show',
      load: () => import('./commands/explain.ts'),
    },
  ],
};
