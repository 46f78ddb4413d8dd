// What `config show` prints.
import { parse } from 'yaml';
import { merged } from '../../base/merge.ts';
import { nodeSettingsOf } from '../../model/config/node-settings.ts';
import type { Config } from '../../model/config/schema.ts';
import { tunnelPortOf } from '../../model/ports.ts';
import { isFromCluster } from '../../runtime/config/from-cluster.ts';
import type { ReadConfig } from '../../runtime/config/in-force.ts';
import { parseSources } from '../../runtime/config/load.ts';
import { type Setting, valueAt } from '../../runtime/config/settings.ts';
import type { NodeState } from '../../runtime/state.ts';
import { redact, redactDocument } from '../explain/redact.ts';
import { DEFAULT, type Origin, originsOf } from './origins.ts';

export interface ShownValue extends Pick<Origin, 'name' | 'source' | 'overrides'> {
  readonly value: unknown;
}

export async function valuesInForce(read: ReadConfig, state: NodeState): Promise<ShownValue[]> {
  const implied = impliedBy(state, read.config);
  const config = merged(implied, JSON.parse(JSON.stringify(read.config))) as Config;
  const values = shownOf({ sources: read.sources, config }).map((each) =>
    each.source === DEFAULT ? { ...each, source: implicitSource(each.name, state) } : each,
  );
  // A worker's own list does not lift the taints that the cluster gives it.
  const sources = state.node.role === 'worker' ? read.sources.filter(isFromCluster) : [];
  const kept = shownOf({ sources, config: await parseSources(sources) }).find(({ name }) => name === 'node.taints');
  return values.flatMap((each) =>
    each.name === kept?.name && each.source !== kept.source
      ? [kept, { ...each, overrides: each.overrides.filter((name) => !isFromCluster({ name })) }]
      : [each],
  );
}

/** What stands where the config says nothing, and its schema has no default. */
function impliedBy({ node, cluster }: NodeState, config: Config): Record<string, unknown> {
  const { clusterName, podRange, serviceRange, dnsDomain, network } = cluster;
  const { kubeProxy, scraped } = nodeSettingsOf(node.role, config, cluster);
  return {
    ...{ clusterName, podRange, serviceRange, dnsDomain, network, tunnelPort: tunnelPortOf(cluster) },
    node: { name: node.name, address: node.address },
    kubeProxy: { enabled: kubeProxy },
    metrics: { controlPlane: scraped },
  };
}

function implicitSource(name: string, { node, cluster }: NodeState): string {
  if (name === 'node.name' || name === 'node.address') {
    return 'this host';
  }
  if (Object.hasOwn(cluster, name)) {
    return 'init';
  }
  const follows = node.role === 'worker' && cluster.nodeSettings !== undefined;
  return follows && (name === 'kubeProxy.enabled' || name === 'metrics.controlPlane') ? 'the servers' : DEFAULT;
}

function shownOf(read: ReadConfig): ShownValue[] {
  const harmless: unknown = parse(redactDocument(JSON.stringify(read.config)));
  return originsOf(read).map(({ name, setting, source, overrides }) => ({
    name,
    value: withoutSecrets(setting, valueAt(harmless, setting)),
    source,
    overrides,
  }));
}

const REMOVED = '[removed]';
/** Beyond the names that a support bundle knows: the kubelet's headers, and Traefik's logins and keys. */
const SECRET_KEY = /(URLHeader|hmacEncoded|\.users|[.-]key)$|\.headers\./i;

function withoutSecrets(setting: Setting, value: unknown): unknown {
  const isHook = setting.join('.') === 'backup.hook';
  const isSecret = setting.some((key) => SECRET_KEY.test(key));
  const text = JSON.stringify(value, (key, item: unknown) => {
    if (typeof item !== 'string') {
      return item;
    }
    // A hook's arguments may be anything. A path only refers to a secret.
    const isHidden = isHook ? key !== '0' : isSecret && !/^\/[\w.-]+\/[\w./-]+$/.test(item);
    return isHidden ? REMOVED : redact(item.replace(/(?<=:\/\/)[^/\s]*(?=@)/g, REMOVED));
  });
  return JSON.parse(text);
}
