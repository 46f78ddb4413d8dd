// What is read of NetworkPolicies and Pods. The API server has validated them, and filled in their defaults.
import type { KubernetesObject, LabelSelector, Labels, Pod } from '../../base/clients/kubernetes-types.ts';
import type { Protocol } from './view.ts';

export const POLICIES = '/apis/networking.k8s.io/v1/networkpolicies';

export interface IpBlock {
  readonly cidr: string;
  readonly except?: readonly string[];
}

export interface PolicyPeer {
  readonly podSelector?: LabelSelector;
  readonly namespaceSelector?: LabelSelector;
  readonly ipBlock?: IpBlock;
}

export interface PolicyPort {
  readonly protocol: Protocol;
  readonly port?: number | string;
  readonly endPort?: number;
}

export interface PolicyRule {
  readonly from?: readonly PolicyPeer[];
  readonly to?: readonly PolicyPeer[];
  readonly ports?: readonly PolicyPort[];
}

export interface NetworkPolicy extends KubernetesObject {
  readonly spec: {
    readonly podSelector?: LabelSelector;
    readonly policyTypes: readonly ('Ingress' | 'Egress')[];
    readonly ingress?: readonly PolicyRule[];
    readonly egress?: readonly PolicyRule[];
  };
}

export type Policy = NetworkPolicy['spec'] & { readonly namespace: string };

export function policyIn({ metadata, spec }: NetworkPolicy): Policy {
  return { ...spec, namespace: metadata.namespace ?? '' };
}

interface ContainerPort {
  readonly name?: string;
  readonly protocol: Protocol;
  readonly containerPort: number;
}

interface Container {
  readonly restartPolicy?: string;
  readonly ports?: readonly ContainerPort[];
}

export type PodWithPorts = Pod & {
  readonly spec?: { readonly containers?: readonly Container[]; readonly initContainers?: readonly Container[] };
};

export interface PodFacts {
  readonly key: string;
  readonly namespace: string;
  readonly node: string;
  readonly labels: Labels;
  readonly namedPorts: readonly ContainerPort[];
  /** The kubelet publishes it late, and leaves it standing after a reboot that has given it to another pod. */
  readonly address: string | undefined;
}

/** With the namespace, since anyone who may make a pod can claim another's UID in a mirror annotation. */
export function podKey(namespace: string, uid: string): string {
  return `${namespace}/${uid}`;
}

/** Undefined for a pod that has no address of its own, and is not about to get one. */
export function podFactsIn({ metadata, spec, status }: PodWithPorts): PodFacts | undefined {
  if (!spec?.nodeName || spec.hostNetwork || status?.phase === 'Succeeded' || status?.phase === 'Failed') {
    return undefined;
  }
  const { namespace = '', uid = '', labels = {}, annotations } = metadata;
  const sidecars = (spec.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === 'Always');
  return {
    // The runtime knows a static pod by another UID than the API does.
    key: podKey(namespace, annotations?.['kubernetes.io/config.mirror'] ?? uid),
    namespace,
    node: spec.nodeName,
    labels,
    namedPorts: [...(spec.containers ?? []), ...sidecars].flatMap(({ ports = [] }) => ports.filter(({ name }) => name)),
    address: status?.podIP,
  };
}
