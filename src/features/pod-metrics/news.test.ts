import { expect, test } from 'vitest';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { configSchema } from '../../model/config/schema.ts';
import { news } from './news.ts';

test("the upgrade's plan names the autoscalers that have had no metrics", async () => {
  const autoscalers = ['Resource', 'External'].map((type) => ({
    metadata: { namespace: 'shop', name: type.toLowerCase() },
    spec: { metrics: [{ type }] },
  }));
  const plan = (apiService?: object): Promise<string[]> => {
    const api = { find: async () => apiService, list: async () => autoscalers };
    return news(api as unknown as Kubernetes, configSchema.parse({}));
  };
  expect(await plan()).toEqual([expect.stringMatching(/: shop\/resource$/)]);
  expect(await plan({})).toEqual([]);
});
