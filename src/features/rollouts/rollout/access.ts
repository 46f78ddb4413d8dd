import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { API_VERSION, GROUP } from '../../../model/resources.ts';
import { binding, pathOf, RBAC } from '../../../runtime/objects/objects.ts';
import type { NodeRecord } from '../resources/node-record.ts';

/**
 * Lets one node read its own record and Node, write its own status, and read one rendered config.
 * The role and its binding belong to the record, and are collected with it.
 */
export async function grantAccess(
  api: Kubernetes,
  record: NodeRecord,
  config: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { name: node, uid = '' } = record.metadata;
  const name = `holdfast:updates:${node}`;
  const metadata = { name, ownerReferences: [{ apiVersion: API_VERSION, kind: 'MachineConfigNode', name: node, uid }] };
  const rule = (apiGroup: string, resource: string, resourceName: string, ...verbs: string[]): object => ({
    apiGroups: [apiGroup],
    resources: [resource],
    resourceNames: [resourceName],
    verbs,
  });
  const rules = [
    rule(GROUP, 'machineconfignodes', node, 'get', 'list', 'watch'),
    rule(GROUP, 'machineconfignodes/status', node, 'patch'),
    rule('', 'nodes', node, 'get'),
    ...(config ? [rule(GROUP, 'renderedmachineconfigs', config, 'get')] : []),
  ];
  const role = { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata, rules };
  for (const object of [role, binding(metadata, name, { kind: 'User', name: `holdfast:node:${node}` })]) {
    await api.apply(pathOf(object), object, { signal });
  }
}
