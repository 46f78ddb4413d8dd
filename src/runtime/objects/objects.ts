import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Metadata } from '../../base/clients/kubernetes-types.ts';

export interface Manifest {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
  readonly [field: string]: unknown;
}

export const RBAC = 'rbac.authorization.k8s.io';

export interface Subject {
  readonly kind: 'User' | 'Group' | 'ServiceAccount';
  readonly name: string;
  readonly namespace?: string;
}

/** Binds a ClusterRole or, with a namespace in the metadata, a Role. */
export function binding(metadata: Metadata, role: string, subject: Subject): Manifest {
  const kind = metadata.namespace ? 'Role' : 'ClusterRole';
  const roleRef = { apiGroup: RBAC, kind, name: role };
  return { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, roleRef, subjects: [subject] };
}

/** For kinds whose plural follows the usual rules of English. */
export function pathOf({ apiVersion, kind, metadata }: Pick<Manifest, 'apiVersion' | 'kind' | 'metadata'>): string {
  const group = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `${group}${scope}/${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s/${metadata.name}`;
}

export async function applyAll(api: Kubernetes, manifests: readonly Manifest[], signal?: AbortSignal): Promise<void> {
  await Promise.all(manifests.map((manifest) => api.apply(pathOf(manifest), manifest, { signal })));
}
