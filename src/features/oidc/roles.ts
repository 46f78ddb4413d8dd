import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import type { Oidc } from '../../model/config/oidc.ts';
import { recordEvent } from '../../runtime/events.ts';
import { type Manifest, RBAC } from '../../runtime/objects/objects.ts';
import { PREFIX } from './authentication.ts';

const LABEL = 'holdfast.dev/oidc';
const BINDINGS = `/apis/${RBAC}/v1/clusterrolebindings`;

/** One for each role, since a binding's role cannot change, and a group's name may not be fit for an object's. */
export function bindingsFor(roles: Oidc['roles'] = {}): Manifest[] {
  return [...new Set(Object.values(roles).flat())].map((role) => ({
    apiVersion: `${RBAC}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name: `holdfast:oidc:${role}`, labels: { [LABEL]: 'roles' } },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
    subjects: Object.entries(roles)
      .filter(([, ofGroup]) => ofGroup.includes(role))
      .map(([group]) => ({ apiGroup: RBAC, kind: 'Group', name: `${PREFIX}${group}` })),
  }));
}

export async function withdrawOthers(api: Kubernetes, wanted: readonly Manifest[], signal: AbortSignal): Promise<void> {
  const found = await api.list<KubernetesObject>(BINDINGS, { labelSelector: `${LABEL}=roles`, signal });
  for (const { name, uid } of found.map(({ metadata }) => metadata)) {
    // A user's copy of one has its label too.
    if (name.startsWith('holdfast:oidc:') && !wanted.some(({ metadata }) => metadata.name === name)) {
      await api.remove(`${BINDINGS}/${name}`, { preconditions: { uid }, signal });
      const message = `deleted the ClusterRoleBinding ${name}, which oidc.roles no longer calls for`;
      await recordEvent({ component: 'objects', action: 'withdrawn', message, requestedBy: 'holdfast' });
    }
  }
}
