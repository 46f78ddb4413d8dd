import * as z from 'zod';
import { type Kubernetes, unlessMissing } from '../../../base/clients/kubernetes.ts';
import type { Condition, KubernetesObject } from '../../../base/clients/kubernetes-types.ts';
import { configSchema } from '../../../model/config/schema.ts';
import { collections } from '../../../model/resources.ts';
import { type ClusterSpec, findUnfit } from '../../../runtime/config/cluster-spec.ts';
import { BadField, parseAt } from './fields.ts';
import type { MachineConfig } from './machine-config.ts';

export const CLUSTER_CONFIG = 'ClusterConfig';

const SPEC_LIMIT = 128 * 1024;

/** What the nodes of one pool get of a ClusterConfig. */
export const layerSchema = z.object({ name: z.string(), spec: z.record(z.string(), z.unknown()) });
export type Layer = z.infer<typeof layerSchema>;

/** A MachineConfig or a ClusterConfig, as the API holds it. */
export type StoredConfig = MachineConfig & { readonly status?: { readonly conditions?: readonly Condition[] } };

export function isClusterConfig({ kind }: KubernetesObject): boolean {
  return kind === CLUSTER_CONFIG;
}

export function titleOf({ kind = 'MachineConfig', metadata }: KubernetesObject): string {
  return `${kind} ${metadata.name}`;
}

export function pathOf(config: KubernetesObject): string {
  return `${isClusterConfig(config) ? collections.clusterConfigs : collections.configs}/${config.metadata.name}`;
}

/** All that pools are rendered from. A leader of release 0.1 has no ClusterConfigs. */
export async function listConfigs(api: Kubernetes): Promise<StoredConfig[]> {
  const [forHosts, forHoldfast = []] = await Promise.all([
    api.list<StoredConfig>(collections.configs),
    unlessMissing(api.list<StoredConfig>(collections.clusterConfigs)),
  ]);
  return [...forHosts, ...forHoldfast];
}

/** The API keeps any spec, so that a mistyped key is refused here and not dropped there. */
export function parseClusterSpec({ metadata, spec: given }: MachineConfig): ClusterSpec {
  const text = JSON.stringify(given ?? {}, (_, value: unknown) => value ?? undefined);
  if (Buffer.byteLength(text) > SPEC_LIMIT) {
    throw new BadField(['spec'], `is larger than the limit of ${SPEC_LIMIT / 1024} KiB`);
  }
  const spec = JSON.parse(text) as ClusterSpec;
  parseAt(configSchema, spec, ['spec']);
  const [unfit] = findUnfit(metadata.name, spec);
  if (unfit) {
    throw new BadField(['spec', ...unfit.setting], unfit.problem);
  }
  return spec;
}
