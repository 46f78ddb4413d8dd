// The daemon and its programs get nothing of the shell in which a node was made, so what they need of it is kept.

import { rm } from 'node:fs/promises';
import { stringify } from 'yaml';
import { exists } from '../../base/files.ts';
import type { Progress } from '../../base/progress.ts';
import { type Config, configSchema } from '../../model/config/schema.ts';
import { paths } from '../../model/paths.ts';
import type { ConfigSource } from '../../runtime/config/load.ts';
import { namesProxy, proxyInForce } from '../../runtime/config/proxy.ts';
import { listPlacedFiles, placeFile } from '../../runtime/placed.ts';
import { authoritiesFromEnvironment, KEPT_AUTHORITIES } from '../components/authorities.ts';

const NODE_FILE = `${paths.state}/node.json`;
const PROXY_FILE = `${paths.configFolder}/00-proxy-from-environment.yaml`;

/** What a run that made no node left of its environment. The fault may have been just that, so it is read afresh. */
async function isLeftOver(): Promise<boolean> {
  return (await exists(PROXY_FILE)) && !(await exists(NODE_FILE)) && (await listPlacedFiles()).includes(PROXY_FILE);
}

export async function withoutLeftOver(sources: ConfigSource[]): Promise<ConfigSource[]> {
  return (await isLeftOver()) ? sources.filter(({ name }) => name !== PROXY_FILE) : sources;
}

/** On a host that is no node yet, adds the environment's authorities, and its proxy unless the config names one. */
export async function withEnvironment<T extends { readonly config: Config; keep(): Promise<void> }>(
  given: T,
  progress: Progress,
): Promise<T> {
  const found = namesProxy(given.config.proxy) ? {} : proxyInForce(given.config.proxy);
  const authorities = await authoritiesFromEnvironment();
  const hasNews = namesProxy(found) || authorities.length > 0 || (await isLeftOver());
  if (!hasNews || (await exists(NODE_FILE))) {
    return given;
  }
  const proxy = namesProxy(found) ? configSchema.safeParse({ proxy: found }).data?.proxy : undefined;
  return {
    ...given,
    config: { ...given.config, proxy: proxy ?? given.config.proxy },
    async keep() {
      if (await isLeftOver()) {
        await rm(PROXY_FILE);
      }
      await given.keep();
      if (proxy) {
        await placeFile(PROXY_FILE, stringify({ proxy }), 0o600);
        progress.warn(`this node will use the proxy that the environment names; it is kept in ${PROXY_FILE}`);
      } else if (namesProxy(found)) {
        progress.warn("the environment's proxy is not an http:// or https:// address, so this node will use none");
      }
      if (authorities.length > 0) {
        await placeFile(KEPT_AUTHORITIES, `${authorities.join('\n')}\n`, 0o644);
      }
    },
  };
}
