import { Failure } from '../../base/errors.ts';
import {
  COMPONENT_NAMES,
  type ComponentName,
  EXTRA_NAMES,
  type ExtraName,
  type Versions,
} from '../../model/config/components.ts';

export type Architecture = 'amd64' | 'arm64';

/** Node is stored like a component, but its version goes with holdfast's release, and is in no config or record. */
export type StoreName = ComponentName | ExtraName | 'node';
export const STORE_NAMES: readonly StoreName[] = [...COMPONENT_NAMES, ...EXTRA_NAMES, 'node'];

interface ComponentFacts {
  /** What must be in the component's bin folder. A component with no programs is an image. */
  readonly programs: readonly string[];
  /** Kept when the source has them. */
  readonly optional?: readonly string[];
  readonly serversOnly?: boolean;
  /** The first supported release. */
  readonly oldest?: string;
}

export const CATALOGUE: Readonly<Record<StoreName, ComponentFacts>> = {
  kubernetes: {
    programs: ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy', 'kubectl'],
    optional: ['kubeadm'],
    oldest: '1.33',
  },
  etcd: { programs: ['etcd', 'etcdctl'], optional: ['etcdutl'], serversOnly: true, oldest: '3.4' },
  containerd: { programs: ['containerd', 'containerd-shim-runc-v2', 'ctr'], oldest: '1.6' },
  runc: { programs: ['runc'] },
  'cni-plugins': {
    programs: ['bridge', 'host-local', 'loopback', 'portmap'],
    optional: ['bandwidth', 'firewall', 'host-device', 'ipvlan', 'macvlan', 'ptp', 'sbr', 'static', 'tuning', 'vlan'],
  },
  coredns: { programs: [], serversOnly: true },
  pause: { programs: [] },
  helm: { programs: ['helm'], oldest: '4.0' },
  traefik: { programs: [], oldest: '3.5' },
  node: { programs: ['node'] },
};

/** Before this, etcd can lose an acknowledged write, or restore with a falling revision. Only older clusters run those. */
export const SAFE_ETCD = '3.5.10';

/** What the official source fetches unless the config says otherwise. Its digests.ts goes with these. */
export const PINNED: Versions = {
  kubernetes: '1.36.4',
  etcd: '3.6.16',
  containerd: '2.3.6',
  runc: '1.4.3',
  'cni-plugins': '1.9.1',
  coredns: '1.14.6',
  pause: '3.10.1',
};

/** What each source fetches of these, unless the config says otherwise. */
export const PINNED_EXTRAS: Readonly<Record<ExtraName, { readonly official: string; readonly conda: string }>> = {
  helm: { official: '4.2.0', conda: '4.2.0' },
  traefik: { official: '3.7.19', conda: '3.7.1' },
};

export function traefikImage(version: string): string {
  return `holdfast.local/traefik:${version}`;
}

export function programsOf(component: StoreName): string[] {
  const { programs, optional = [] } = CATALOGUE[component];
  return [...programs, ...optional];
}

export function officialImage(component: 'coredns' | 'pause', version: string): string {
  return component === 'pause' ? `registry.k8s.io/pause:${version}` : `registry.k8s.io/coredns/coredns:v${version}`;
}

export function hostArchitecture(): Architecture {
  if (process.arch === 'x64' || process.arch === 'arm64') {
    return process.arch === 'x64' ? 'amd64' : 'arm64';
  }
  throw new Failure(`this machine's processor is ${process.arch}, and holdfast supports amd64 and arm64`);
}
