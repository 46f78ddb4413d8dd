import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Metadata } from '../../base/clients/kubernetes-types.ts';
import { recordEvent } from '../../runtime/events.ts';
import { applyAll, binding, type Manifest, pathOf, RBAC, type Subject } from '../../runtime/objects/objects.ts';

export const JOINERS: Subject = { kind: 'Group', name: 'system:bootstrappers:kubeadm:default-node-token' };
const NODES: Subject = { kind: 'Group', name: 'system:nodes' };
const ANYONE: Subject = { kind: 'User', name: 'system:anonymous' };
const SIGNING_ROLES = 'system:certificates.k8s.io:certificatesigningrequests';

/** The ConfigMaps that a stock "kubeadm join" reads, and as whom. */
const PUBLISHED = [
  { namespace: 'kube-public', name: 'cluster-info', readers: [ANYONE] },
  { namespace: 'kube-system', name: 'kubeadm-config', readers: [JOINERS, NODES] },
  { namespace: 'kube-system', name: 'kubelet-config', readers: [JOINERS, NODES] },
];

function named(name: string, namespace?: string): Metadata {
  return { namespace, name: `holdfast:kubeadm:${name}` };
}

const nodeReader: Manifest = {
  apiVersion: `${RBAC}/v1`,
  kind: 'ClusterRole',
  metadata: named('get-nodes'),
  rules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['get'] }],
};

export const kubeadmRoles: readonly Manifest[] = [
  nodeReader,
  ...PUBLISHED.map(({ namespace, name }) => ({
    apiVersion: `${RBAC}/v1`,
    kind: 'Role',
    metadata: named(name, namespace),
    rules: [{ apiGroups: [''], resources: ['configmaps'], resourceNames: [name], verbs: ['get'] }],
  })),
];

export const kubeadmBindings: readonly Manifest[] = [
  ...PUBLISHED.map(({ namespace, name, readers }) => ({
    ...binding(named(name, namespace), named(name).name, JOINERS),
    subjects: readers,
  })),
  binding(nodeReader.metadata, nodeReader.metadata.name, JOINERS),
  binding(named('request-certificate'), 'system:node-bootstrapper', JOINERS),
  binding(named('approve-certificate'), `${SIGNING_ROLES}:nodeclient`, JOINERS),
  binding(named('approve-renewal'), `${SIGNING_ROLES}:selfnodeclient`, NODES),
];

/**
 * With these bindings any kubelet can have a certificate signed that no revocation covers, so they last only while
 * `allowKubeadmJoin` is true. The roles stay, and tell a cluster that once had a kubeadm token from one that never did.
 */
export async function settleKubeadmAccess(api: Kubernetes, allowed: boolean, signal: AbortSignal): Promise<void> {
  if (allowed) {
    if (await api.find(pathOf(nodeReader), { signal })) {
      await applyAll(api, kubeadmBindings, signal);
    }
    return;
  }
  const removed = await Promise.all(kubeadmBindings.map((each) => api.remove(pathOf(each), { signal })));
  if (removed.includes(true)) {
    await recordEvent({
      component: 'objects',
      action: 'withdrawn',
      message: 'deleted the holdfast:kubeadm:* bindings, because allowKubeadmJoin is false',
      requestedBy: 'holdfast',
    });
  }
}
