// Kubernetes cannot revoke a certificate. So each of a node's certificates carries a group made from its node key,
// and the API server sends requests from a revoked group, and only those, to an authorizer that denies everything.
import type { Kubernetes } from '../base/clients/kubernetes.ts';
import { jsonText } from '../base/data.ts';
import { readIfExists, writeDurably } from '../base/files.ts';
import { keyGroupOf } from '../base/x509/keys.ts';
import { ports } from '../model/ports.ts';
import type { Member } from './members.ts';
import { pkiFiles } from './pki/files.ts';
import { ANY_SERVER } from './pki/profiles.ts';
import { AUTHORIZATION_FILE, fileOf } from './programs/settings.ts';
import { ROSTER_LABEL, removeFromRoster, SYSTEM_CONFIG_MAPS } from './roster.ts';

export const DENIAL_PATH = '/v1/revoked';

export const WEBHOOK_FILE: string = fileOf('kube-apiserver', 'revoked.kubeconfig');
// An expression may hold 100,000 characters.
const GROUPS_PER_EXPRESSION = 2000;

function nameOf(group: string): string {
  return `revoked.${group.split(':').at(-1)}`;
}

/** Ends for good the access of every certificate with this key group. Safe to repeat. */
export async function revokeGroup(api: Kubernetes, node: string, group: string): Promise<void> {
  const name = nameOf(group);
  await api.apply(`${SYSTEM_CONFIG_MAPS}/${name}`, {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, labels: { [ROSTER_LABEL]: 'revoked' } },
    data: { format: '1', name: node, group },
  });
}

/** Ends a member's access for good, and takes it off the roster. Safe to repeat. */
export async function strikeFromRoster(api: Kubernetes, member: Pick<Member, 'name' | 'publicKey'>): Promise<void> {
  await revokeGroup(api, member.name, keyGroupOf(member.publicKey));
  await removeFromRoster(api, member);
}

export async function isRevoked(api: Kubernetes, publicKey: string): Promise<boolean> {
  return (await api.find(`${SYSTEM_CONFIG_MAPS}/${nameOf(keyGroupOf(publicKey))}`)) !== undefined;
}

/** The groups that this server's API server denies, or as many of them as a damaged file still shows. */
export async function readDeniedGroups(): Promise<string[]> {
  return (await readIfExists(AUTHORIZATION_FILE))?.match(/holdfast:key:[0-9a-f]{24}/g) ?? [];
}

export function authorizationConfig(revoked: readonly string[]): object {
  const groups = [...new Set(revoked)].sort();
  const webhooks = Array.from({ length: Math.ceil(groups.length / GROUPS_PER_EXPRESSION) }, (_, index) => {
    const share = groups.slice(index * GROUPS_PER_EXPRESSION, (index + 1) * GROUPS_PER_EXPRESSION);
    const expression = `has(request.groups) && request.groups.exists(g, g in ${JSON.stringify(share)})`;
    const webhook = {
      timeout: '2s',
      subjectAccessReviewVersion: 'v1',
      matchConditionSubjectAccessReviewVersion: 'v1',
      // With the daemon down, a removed node is still denied, and nobody else is affected.
      failurePolicy: 'Deny',
      connectionInfo: { type: 'KubeConfigFile', kubeConfigFile: WEBHOOK_FILE },
      matchConditions: [{ expression }],
    };
    return { type: 'Webhook', name: `removed-nodes-${index}`, webhook };
  });
  return {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'AuthorizationConfiguration',
    authorizers: [...webhooks, { type: 'Node', name: 'node' }, { type: 'RBAC', name: 'rbac' }],
  };
}

/** The API server reads the file again by itself. */
export async function writeAuthorization(revoked: readonly string[]): Promise<void> {
  const cluster = {
    server: `https://127.0.0.1:${ports.daemon}${DENIAL_PATH}`,
    'tls-server-name': ANY_SERVER,
    'certificate-authority': pkiFiles.authority('cluster'),
  };
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'daemon', cluster }],
    contexts: [{ name: 'daemon', context: { cluster: 'daemon' } }],
    'current-context': 'daemon',
  };
  await writeDurably(WEBHOOK_FILE, jsonText(kubeconfig));
  await writeDurably(AUTHORIZATION_FILE, jsonText(authorizationConfig(revoked)));
}
