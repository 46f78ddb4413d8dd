import { isDeepStrictEqual } from 'node:util';
import { hasStatus, type Kubernetes, unlessMissing } from '../../../base/clients/kubernetes.ts';
import type { KubernetesObject } from '../../../base/clients/kubernetes-types.ts';
import { asStored } from '../../../base/data.ts';
import { retry } from '../../../base/retry.ts';
import { SECOND } from '../../../base/time.ts';
import { API_VERSION, collections } from '../../../model/resources.ts';
import { questionOfDropping } from '../../../runtime/config/cluster-spec.ts';
import { changedSettings, valueAt } from '../../../runtime/config/settings.ts';
import type { Manifest } from '../manifests/read.ts';
import type { PoolSpec } from '../resources/pool.ts';
import { changePool, recordRequest } from './operator.ts';
import { keepingRequests, type PoolPreview } from './preview.ts';

export interface Applied {
  readonly kind: string;
  readonly name: string;
  readonly result: 'created' | 'configured' | 'unchanged';
  /** The dotted keys that a ClusterConfig had, and its manifest leaves out. */
  readonly dropped?: readonly string[] | undefined;
}

const COLLECTIONS = {
  ClusterConfig: collections.clusterConfigs,
  MachineConfig: collections.configs,
  MachineConfigPool: collections.pools,
} as const;

function droppedKeys(before: unknown, after: unknown): string[] {
  const isSet = (spec: unknown, setting: readonly string[]): boolean => (valueAt(spec, setting) ?? null) !== null;
  return changedSettings(before, after)
    .filter((setting) => isSet(before, setting) && !isSet(after, setting))
    .map((setting) => setting.join('.'));
}

/** Replaces rather than merges, so that what a manifest no longer holds is gone whoever applied it before. */
async function store(api: Kubernetes, manifest: Manifest, dryRun: boolean): Promise<Omit<Applied, 'kind' | 'name'>> {
  const { kind, metadata: given } = manifest;
  const collection = COLLECTIONS[kind];
  const path = `${collection}/${given.name}`;
  const query = { dryRun: dryRun ? 'All' : undefined };
  const existing = await api.find<KubernetesObject & { spec?: PoolSpec }>(path);
  const { labels = {}, annotations = {} } = existing?.metadata ?? {};
  const wanted = {
    labels: given.labels,
    annotations: { ...annotations, ...given.annotations },
    spec:
      manifest.kind === 'MachineConfigPool' ? keepingRequests(existing?.spec, manifest.spec) : asStored(manifest.spec),
  };
  const metadata = { ...existing?.metadata, name: given.name, labels: wanted.labels, annotations: wanted.annotations };
  const object = { apiVersion: API_VERSION, kind, metadata, spec: wanted.spec };
  if (!existing) {
    await api.create(collection, object, { query });
    return { result: 'created' };
  }
  if (isDeepStrictEqual(wanted, { labels, annotations, spec: existing.spec ?? {} })) {
    return { result: 'unchanged' };
  }
  await api.replace(path, object, { query });
  return {
    result: 'configured',
    dropped: kind === 'ClusterConfig' ? droppedKeys(existing.spec, wanted.spec) : undefined,
  };
}

async function storeAll(api: Kubernetes, manifests: readonly Manifest[], dryRun: boolean): Promise<Applied[]> {
  const applied: Applied[] = [];
  // Pools first, so that a pause or a window is in force before the configs that came with it.
  const isPool = ({ kind }: Manifest): number => Number(kind === 'MachineConfigPool');
  for (const manifest of [...manifests].sort((first, second) => isPool(second) - isPool(first))) {
    const patience = { timeout: 10 * SECOND, when: (error: unknown) => hasStatus(error, 409) };
    const outcome = await retry(patience, () => store(api, manifest, dryRun));
    applied.push({ kind: manifest.kind, name: manifest.metadata.name, ...outcome });
  }
  return applied;
}

/**
 * Stores the manifests. The API is asked about all of them first, so that a refusal leaves none applied.
 * `confirm` is asked before any key is dropped, and returns only if the user agrees.
 */
export async function applyManifests(
  api: Kubernetes,
  manifests: readonly Manifest[],
  previews: readonly PoolPreview[],
  dryRun: boolean,
  confirm: (question: string) => Promise<void>,
): Promise<Applied[]> {
  const rehearsed = await storeAll(api, manifests, true);
  if (dryRun || rehearsed.every(({ result }) => result === 'unchanged')) {
    return rehearsed;
  }
  for (const { name, dropped = [] } of rehearsed) {
    if (dropped.length > 0) {
      await confirm(questionOfDropping(name, dropped));
    }
  }
  for (const { name, to } of previews.filter(({ from, to }) => from !== to)) {
    await unlessMissing(changePool(api, name, {}, to));
  }
  const applied = await storeAll(api, manifests, false);
  await recordRequest('applied', applied.map(({ kind, name, result }) => `${kind} ${name} ${result}`).join(', '));
  return applied;
}
