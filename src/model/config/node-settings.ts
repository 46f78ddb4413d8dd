import * as z from 'zod';
import type { ClusterSettings, Config } from './schema.ts';

/** What the servers' config decides for every node. */
export const nodeSettingsSchema = z.object({
  kubeProxy: z.boolean(),
  dns: z.boolean(),
  /** Whether other hosts may read the programs' metrics. */
  scraped: z.boolean(),
});

export type NodeSettings = z.output<typeof nodeSettingsSchema>;

export const DEFAULT_NODE_SETTINGS: NodeSettings = { kubeProxy: true, dns: true, scraped: false };

/** A worker follows the servers, except where its own config speaks, so that one node can be tried first. */
export function nodeSettingsOf(
  role: 'server' | 'worker',
  config: Config,
  cluster: ClusterSettings & { readonly nodeSettings?: NodeSettings | undefined },
): NodeSettings {
  const usual = (role === 'worker' && cluster.nodeSettings) || DEFAULT_NODE_SETTINGS;
  return {
    kubeProxy: config.kubeProxy.enabled ?? usual.kubeProxy,
    dns: role === 'server' ? config.dns.enabled : usual.dns,
    scraped: config.metrics.controlPlane ?? usual.scraped,
  };
}
