import { SYSTEM_NAMESPACE } from '../../model/names.ts';
import { binding, type Manifest, RBAC } from '../../runtime/objects/objects.ts';

export const systemNamespace: Manifest = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: SYSTEM_NAMESPACE } };

const rosterReader = { name: 'holdfast:roster-reader', namespace: SYSTEM_NAMESPACE };

/** What holdfast's own identities may do, beyond Kubernetes' built-in roles. */
export const accessRules: readonly Manifest[] = [
  binding({ name: 'holdfast:admins' }, 'cluster-admin', { kind: 'Group', name: 'holdfast:admins' }),
  binding({ name: 'holdfast:api-server' }, 'system:kubelet-api-admin', { kind: 'User', name: 'holdfast:api-server' }),
  {
    apiVersion: `${RBAC}/v1`,
    kind: 'Role',
    metadata: rosterReader,
    rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch'] }],
  },
  binding(rosterReader, rosterReader.name, { kind: 'Group', name: 'holdfast:workers' }),
];
