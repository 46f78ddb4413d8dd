// Kubernetes cannot revoke a certificate. So a node's certificates, and a kubeconfig's, carry a group made from its key,
// and the API server sends requests from a revoked group, and only those, to an authorizer that denies everything.
import type { X509Certificate } from 'node:crypto';
import type { Kubernetes } from '../base/clients/kubernetes.ts';
import { jsonText } from '../base/data.ts';
import { readIfExists, writeDurably } from '../base/files.ts';
import { keyGroupOf } from '../base/x509/keys.ts';
import { ports } from '../model/ports.ts';
import type { Member } from './members.ts';
import { pkiFiles } from './pki/files.ts';
import { ADMINS, ANY_SERVER } from './pki/profiles.ts';
import { AUTHORIZATION_FILE, fileOf } from './programs/settings.ts';
import { ROSTER_LABEL, removeFromRoster, SYSTEM_CONFIG_MAPS } from './roster.ts';

export const DENIAL_PATH = '/v1/revoked';

export const WEBHOOK_FILE: string = fileOf('kube-apiserver', 'revoked.kubeconfig');
// An expression may hold 100,000 characters, and a fingerprint stands in it twice.
const GROUPS_PER_EXPRESSION = 1250;

export const KEY_GROUP = 'holdfast:key:';
/**
 * A kubeconfig of release 0.1 carries no such group, and is known by the start of its certificate's fingerprint. That is
 * spelled as a group with this start, so that it is stored, mended and restored as all the others are.
 */
const BY_FINGERPRINT = `${KEY_GROUP}0001`;
/** Stands for every admin's certificate that has no key group, since nobody may know the fingerprint of a lost one. */
export const UNLISTED_ADMINS: string = `${BY_FINGERPRINT}${'0'.repeat(20)}`;
const CREDENTIAL_ID = "'authentication.kubernetes.io/credential-id'";

export function groupOfFingerprint(sha256: string): string {
  return `${BY_FINGERPRINT}${sha256.replaceAll(':', '').toLowerCase().slice(0, 20)}`;
}

/** As the API server reads a certificate's subject. */
export function holderIn(certificate: X509Certificate): { user: string; groups: string[] } {
  const { CN = [], O = [] } = certificate.toLegacyObject().subject ?? {};
  return { user: [CN].flat().at(-1) ?? '', groups: [O].flat() };
}

/** What `authorizationConfig` makes the API server decide, for a daemon to decide the same. */
export function isDenied(certificate: X509Certificate, revoked: readonly string[]): boolean {
  const { groups } = holderIn(certificate);
  const isUnlistedAdmin = groups.includes(ADMINS) && !groups.some((each) => each.startsWith(KEY_GROUP));
  const names = [
    ...groups,
    groupOfFingerprint(certificate.fingerprint256),
    ...(isUnlistedAdmin ? [UNLISTED_ADMINS] : []),
  ];
  return names.some((name) => revoked.includes(name));
}

function nameOf(group: string): string {
  return `revoked.${group.split(':').at(-1)}`;
}

/** Ends for good the access of every certificate with this key group. Safe to repeat. */
export async function revokeGroup(api: Kubernetes, holder: string, group: string, signal?: AbortSignal): Promise<void> {
  const name = nameOf(group);
  await api.apply(
    `${SYSTEM_CONFIG_MAPS}/${name}`,
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, labels: { [ROSTER_LABEL]: 'revoked' } },
      data: { format: '1', name: holder, group },
    },
    { signal },
  );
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

/** In CEL. An expression that fails denies the request, so each field is looked for before it is read. */
function conditionFor(groups: readonly string[]): string {
  const byGroup = `has(request.groups) && request.groups.exists(g, g in ${JSON.stringify(groups)})`;
  const starts = groups
    .filter((group) => group.startsWith(BY_FINGERPRINT))
    .map((group) => group.replace(BY_FINGERPRINT, 'X509SHA256='));
  if (starts.length === 0) {
    return byGroup;
  }
  const isUnlistedAdmin = `id.startsWith('X509SHA256=') && has(request.groups) && '${ADMINS}' in request.groups && !request.groups.exists(g, g.startsWith('${KEY_GROUP}'))`;
  const matches = [
    `${JSON.stringify(starts)}.exists(start, id.startsWith(start))`,
    ...(groups.includes(UNLISTED_ADMINS) ? [`(${isUnlistedAdmin})`] : []),
  ];
  const hasId = `has(request.extra) && ${CREDENTIAL_ID} in request.extra`;
  return `(${byGroup}) || (${hasId} && request.extra[${CREDENTIAL_ID}].exists(id, ${matches.join(' || ')}))`;
}

export function authorizationConfig(revoked: readonly string[]): object {
  const groups = [...new Set(revoked)].sort();
  const webhooks = Array.from({ length: Math.ceil(groups.length / GROUPS_PER_EXPRESSION) }, (_, index) => {
    const share = groups.slice(index * GROUPS_PER_EXPRESSION, (index + 1) * GROUPS_PER_EXPRESSION);
    const expression = conditionFor(share);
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
