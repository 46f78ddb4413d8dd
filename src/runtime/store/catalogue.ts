import { Failure } from '../../base/errors.ts';
import type { ComponentName, Versions } from '../../model/config/components.ts';

export type Architecture = 'amd64' | 'arm64';

/** Node is stored like a component, but its version goes with holdfast's release, and is in no config or record. */
export type StoreName = ComponentName | 'node';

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

export function programsOf(component: ComponentName): string[] {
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
