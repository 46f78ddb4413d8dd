import type { Config } from '../../model/config/schema.ts';
import { isFromCluster } from '../../runtime/config/from-cluster.ts';
import { type ConfigSource, parseSources } from '../../runtime/config/load.ts';
import { namesProxy } from '../../runtime/config/proxy.ts';
import type { GivenConfig } from './given.ts';

/** The config of a host that is about to be a node, with its cluster's settings under its own. */
export async function withClusterSettings(
  { config, sources = [] }: Pick<GivenConfig, 'config' | 'sources'>,
  fromCluster: readonly ConfigSource[],
): Promise<Config> {
  if (fromCluster.length === 0 && !sources.some(isFromCluster)) {
    return config;
  }
  const whole = await parseSources([...fromCluster, ...sources.filter((source) => !isFromCluster(source))]);
  // The environment's proxy is in no file yet.
  return namesProxy(config.proxy) ? { ...whole, proxy: config.proxy } : whole;
}
