// Which fields protect a cluster, so that none of them is dropped on the way to "init" with only a warning.
import { isRecord } from '../../base/data.ts';
import type { Field } from './field.ts';

/** Sees the words of a name in lower case, with a space on each side. */
const PROTECTS = new RegExp(
  [
    'auth(entication|orization|[nz])?|oidc|rbac|access|anonymous|client ca|bind address|service account',
    'audit',
    'encrypt\\w*|kms|wireguard\\w*|ipsec|cipher|tls min',
    'polic(y|ies)|admission|security|psp|profile|selinux|seccomp|apparmor',
  ]
    .map((words) => ` (${words}) `)
    .join('|'),
);

/** Names that sound so and protect nothing, and what holdfast does at least as strictly whatever the field says. */
const HARMLESS: readonly RegExp[] = [
  /\b(imagePullPolicy|extraVolumes|encryptionAlgorithm|bootstrapTokens|discovery|disableBasicAuth)\b/,
  /^(etcd-s3|secrets-encryption |tls-san-security|write-kubeconfig|\S+-extra-mount)/,
  /\b(authentication|authorization)-kubeconfig|(metrics|healthz)-?bind-?address|enable-bootstrap-token-auth/i,
  // The kubelet's two sections.
  /^(authentication|authorization) /,
  /\bfeature-?gates\b/i,
  // It left Kubernetes with the objects that it enforced. PodSecurity, which followed it, is always on.
  /no admission plugin PodSecurityPolicy;/,
];

/** What a field is about: its own name and, in a list of flags or a document of another kind, the name inside it. */
function namesOf({ name, value }: Field): string {
  const inside = isRecord(value) ? [value.kind, value.name, ...(name === '' ? [] : Object.keys(value))] : [];
  const flag = typeof value === 'string' && /(\]|-arg\+?|backend)$/.test(name) ? value.split('=')[0] : undefined;
  return [name, flag, ...inside].filter((each) => typeof each === 'string').join(' ');
}

/** Whether a field that is left out for this reason concerns access, audit, encryption or policy. */
export function isSafeguard(field: Field, reason: string): boolean {
  const names = namesOf(field);
  const words = names
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/([A-Z])([A-Z][a-z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z0-9]+/);
  const isOff = field.name === 'selinux' && field.value === false;
  return !isOff && PROTECTS.test(` ${words.join(' ')} `) && !HARMLESS.some((each) => each.test(`${names} ${reason}`));
}
