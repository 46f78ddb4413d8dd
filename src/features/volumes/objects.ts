// Volumes as the API has them.

import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { KubernetesObject, Pod } from '../../base/clients/kubernetes-types.ts';
import { PROVISIONER, type StorageClass } from './storage-class.ts';

export const VOLUMES = '/api/v1/persistentvolumes';
/** Marks a volume as holdfast's, and names the node that has its data. */
export const NODE_LABEL = 'holdfast.dev/volume-node';
const EPHEMERAL_LABEL = 'holdfast.dev/ephemeral';

interface ClaimReference {
  readonly namespace: string;
  readonly name: string;
  /** Without it, the volume is reserved for the next claim of that name. */
  readonly uid?: string | undefined;
}

export interface Claim extends KubernetesObject {
  readonly spec: {
    readonly storageClassName?: string;
    readonly volumeName?: string;
    readonly volumeMode?: string;
    readonly accessModes?: readonly string[];
    readonly resources?: { readonly requests?: { readonly storage?: string } };
    readonly selector?: { readonly matchLabels?: object; readonly matchExpressions?: readonly object[] };
    readonly dataSource?: object;
    readonly dataSourceRef?: object;
    readonly volumeAttributesClassName?: string;
  };
}

export interface PersistentVolume extends KubernetesObject {
  readonly spec: {
    readonly [field: string]: unknown;
    readonly storageClassName?: string | undefined;
    readonly claimRef?: ClaimReference;
    readonly local?: { readonly path: string };
    readonly persistentVolumeReclaimPolicy?: string;
  };
  readonly status?: { readonly phase?: string };
}

/** What holdfast goes by, of a PersistentVolume that has its label. */
export interface Volume {
  readonly name: string;
  readonly uid: string | undefined;
  readonly node: string;
  readonly path: string;
  readonly claim: ClaimReference | undefined;
  readonly phase: string | undefined;
  /** Its claim was deleted, and its policy says that the data goes too. */
  readonly isUnwanted: boolean;
  /** It goes with its pod. */
  readonly isEphemeral: boolean;
}

export function volumeOf({ metadata, spec, status }: PersistentVolume): Volume {
  const { claimRef } = spec;
  return {
    name: metadata.name,
    uid: metadata.uid,
    node: metadata.labels?.[NODE_LABEL] ?? '',
    path: spec.local?.path ?? '',
    claim: claimRef && { namespace: claimRef.namespace, name: claimRef.name, uid: claimRef.uid },
    phase: status?.phase,
    // The phase lags behind an operator who frees the volume for another claim. One who deletes the object keeps the data.
    isUnwanted:
      status?.phase === 'Released' &&
      spec.persistentVolumeReclaimPolicy === 'Delete' &&
      claimRef?.uid !== undefined &&
      !metadata.deletionTimestamp,
    isEphemeral: metadata.labels?.[EPHEMERAL_LABEL] === 'true',
  };
}

export function claimPath({ namespace, name }: { readonly namespace?: string; readonly name: string }): string {
  return `/api/v1/namespaces/${namespace}/persistentvolumeclaims/${name}`;
}

export function classNameOf({ metadata, spec }: Claim): string | undefined {
  return metadata.annotations?.['volume.beta.kubernetes.io/storage-class'] ?? spec.storageClassName;
}

/** The fields of a volume by which Kubernetes binds it to a claim. A size is only a number, so any fits. */
export function fitting(claim: Claim): PersistentVolume['spec'] {
  const { namespace = '', name, uid } = claim.metadata;
  const claimRef = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid };
  return {
    capacity: { storage: claim.spec.resources?.requests?.storage },
    accessModes: claim.spec.accessModes,
    storageClassName: classNameOf(claim),
    claimRef,
  };
}

export function newVolume(
  { name, node, path }: Pick<Volume, 'name' | 'node' | 'path'>,
  claim: Claim,
  { reclaimPolicy = 'Delete', mountOptions }: Pick<StorageClass, 'reclaimPolicy' | 'mountOptions'>,
): PersistentVolume {
  const isEphemeral = claim.metadata.ownerReferences?.some(({ kind, controller }) => kind === 'Pod' && controller);
  const onNode = { key: 'kubernetes.io/hostname', operator: 'In', values: [node] };
  return {
    metadata: {
      name,
      labels: { [NODE_LABEL]: node, ...(isEphemeral && reclaimPolicy === 'Delete' && { [EPHEMERAL_LABEL]: 'true' }) },
      // Without it the controller manager would try to delete the volume itself, and mark it Failed.
      annotations: { 'pv.kubernetes.io/provisioned-by': PROVISIONER },
    },
    spec: {
      ...fitting(claim),
      // The kubelet never makes the folder of a `local` volume, so a pod whose data is missing does not start.
      local: { path },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onNode] }] } },
      persistentVolumeReclaimPolicy: reclaimPolicy,
      mountOptions,
    },
  };
}

export async function listVolumes(api: Kubernetes, node?: string, signal?: AbortSignal): Promise<Volume[]> {
  // No label can hold so long a name, and holdfast gives none to a node.
  if (node !== undefined && node.length > 63) {
    return [];
  }
  const labelSelector = node === undefined ? NODE_LABEL : `${NODE_LABEL}=${node}`;
  return (await api.list<PersistentVolume>(VOLUMES, { labelSelector, signal })).map(volumeOf);
}

/** Whether somebody would miss its data. */
function isLasting({ isUnwanted, isEphemeral }: Volume): boolean {
  return !isUnwanted && !isEphemeral;
}

/** What the loss of a node would strand, a line each. */
export async function nameVolumesOn(api: Kubernetes, node: string, signal?: AbortSignal): Promise<string[]> {
  return (await listVolumes(api, node, signal)).filter(isLasting).map(describeVolume);
}

export function describeVolume({ name, claim }: Pick<Volume, 'name' | 'claim'>): string {
  return claim ? `${claim.namespace}/${claim.name} (${name})` : name;
}

type PodVolume = { readonly name: string; readonly persistentVolumeClaim?: { readonly claimName: string } };

/** The names of a pod's claims, with those that Kubernetes makes for its ephemeral volumes. */
export function claimsOf({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? []).flatMap((volume: PodVolume) =>
    'ephemeral' in volume ? `${metadata.name}-${volume.name}` : (volume.persistentVolumeClaim?.claimName ?? []),
  );
}

/** Whether it keeps its claim's pod, and any that replaces it, on one node. */
export function pinsPods({ phase, isEphemeral }: Volume): boolean {
  return phase === 'Bound' && !isEphemeral;
}

export function isPinned(pod: Pod, volumes: readonly Volume[]): boolean {
  const { namespace } = pod.metadata;
  return claimsOf(pod).some((name) =>
    volumes.some((volume) => pinsPods(volume) && volume.claim?.name === name && volume.claim.namespace === namespace),
  );
}
