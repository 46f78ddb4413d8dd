// The servers' config decides some things for every node. A worker keeps them in its cluster record, which
// it gets at its join and has while the API is away.
import { isDeepStrictEqual } from 'node:util';
import type { ConfigMap } from '../../base/clients/kubernetes-types.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { loop, type Task } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import { DEFAULT_NODE_SETTINGS, type NodeSettings, nodeSettingsOf } from '../../model/config/node-settings.ts';
import { SYSTEM_NAMESPACE } from '../../model/names.ts';
import { isFromCluster } from '../../runtime/config/from-cluster.ts';
import { type ConfigSource, parseSources } from '../../runtime/config/load.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Manifest } from '../../runtime/objects/objects.ts';
import { SYSTEM_CONFIG_MAPS } from '../../runtime/roster.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { onceApiAnswers } from '../../runtime/when.ts';

const NAME = 'settings-for-nodes';

export function settingsOn({ node, config, cluster }: NodeContext): NodeSettings {
  return nodeSettingsOf(node.value.role, config.value, cluster.value);
}

/** On a server: what all of them have for the workers. Undefined while that is not known. */
export function agreedSettings(context: Pick<NodeContext, 'config' | 'agreed'>): NodeSettings | undefined {
  const noProxy = isAgreed(context, 'kubeProxy.enabled: false');
  const noDns = isAgreed(context, 'dns.enabled: false');
  const scraped = isAgreed(context, 'metrics.controlPlane: true');
  return noProxy === undefined || noDns === undefined || scraped === undefined
    ? undefined
    : { kubeProxy: !noProxy, dns: !noDns, scraped };
}

/**
 * What a server tells workers to follow, which they all do at once. So it leaves out what comes from a ClusterConfig:
 * that reaches each of them in its turn, and stops at the first that fails with it.
 */
export async function settingsToFollow(inForce: NodeSettings, sources: readonly ConfigSource[]): Promise<NodeSettings> {
  if (!sources.some(isFromCluster)) {
    return inForce;
  }
  // A host's files that are no config by themselves cannot be told apart.
  const own = await parseSources(sources.filter((source) => !isFromCluster(source))).catch(() => undefined);
  return own
    ? {
        ...inForce,
        kubeProxy: inForce.kubeProxy || own.kubeProxy.enabled !== false,
        scraped: inForce.scraped && own.metrics.controlPlane === true,
      }
    : inForce;
}

export function settingsForNodes({ kubeProxy, dns, scraped }: NodeSettings): Manifest {
  const data = { kubeProxy: `${kubeProxy}`, dns: `${dns}`, scraped: `${scraped}` };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: SYSTEM_NAMESPACE, name: NAME }, data };
}

export function followingNodeSettings(context: NodeContext): Task {
  const { api, node, config, cluster, agreed } = context;
  const record = async (nodeSettings: NodeSettings | undefined): Promise<void> => {
    if (nodeSettings && !isDeepStrictEqual(nodeSettings, cluster.value.nodeSettings ?? DEFAULT_NODE_SETTINGS)) {
      await context.updateCluster({ nodeSettings });
    }
  };
  const options = { name: 'settings for nodes', interval: HOUR };
  if (node.value.role === 'server') {
    return loop({ ...options, on: [config, agreed] }, () => record(agreedSettings(context)));
  }
  const published = new Mirror<ConfigMap, NodeSettings>(api, {
    path: SYSTEM_CONFIG_MAPS,
    fieldSelector: `metadata.name=${NAME}`,
    watchSeconds: 300,
    project: ({ data }) => ({
      kubeProxy: data?.kubeProxy !== 'false',
      dns: data?.dns !== 'false',
      scraped: data?.scraped === 'true',
    }),
  });
  // While the ConfigMap is missing, what was last heard stands.
  const follow = loop({ ...options, on: [published] }, () => record(published.items.get(NAME)));
  return onceApiAnswers(context, published.run, follow);
}
