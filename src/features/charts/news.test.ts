import { expect, test, vi } from 'vitest';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { configSchema } from '../../model/config/schema.ts';
import { news } from './news.ts';

vi.mock('../../runtime/roster.ts', () => ({ listRoster: async () => [] }));
vi.mock('../manifests/claims.ts', () => {
  const claim = { apiVersion: 'helm.cattle.io/v1', namespace: 'kube-system', name: 'web', file: 'web.yaml' };
  const claims = ['HelmChart', 'HelmChartConfig'].map((kind) => ({ ...claim, kind }));
  claims.push({ ...claim, kind: 'HelmChart', namespace: 'shop', name: 'refused' });
  return { readClaims: async () => new Map([['server1', claims]]) };
});

test("the upgrade's plan names the HelmCharts that no controller has been running", async () => {
  const plan = (definition?: object): Promise<string[]> =>
    news({ find: async () => definition } as unknown as Kubernetes, configSchema.parse({}));
  expect(await plan()).toEqual([expect.stringMatching(/: web \(web.yaml on server1\)$/)]);
  expect(await plan({ spec: { versions: [] } })).toEqual([]);
});
