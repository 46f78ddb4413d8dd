import { type Kubernetes, unlessExists } from '../base/clients/kubernetes.ts';
import type { Labels, Node, Taint } from '../base/clients/kubernetes-types.ts';
import { waitFor } from '../base/retry.ts';
import { SECOND } from '../base/time.ts';
import type { Config } from '../model/config/schema.ts';
import type { Role } from './state.ts';

export const NODES = '/api/v1/nodes';

/** A mirror's `rest`, for a loop that goes through every Node at each change: 2 s at 1,000 Nodes. */
export function restAmong(nodes: number): number {
  return 2 * nodes;
}

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
export const ROLE_LABELS: Readonly<Record<Role, string>> = {
  server: CONTROL_PLANE,
  worker: 'node-role.kubernetes.io/worker',
};

/** On a server's Node. Its controller manager and scheduler sign their Leases with the host's name, not the node's. */
export const HOST_NAME_ANNOTATION = 'holdfast.dev/host-name';

/** A drill's workloads hold production's credentials, so none is scheduled until the operator takes this off. */
export const DRILL_TAINT: Taint = { key: 'holdfast.dev/drill', effect: 'NoSchedule' };

export interface NewNode {
  readonly name: string;
  readonly role: Role;
  readonly address: string;
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  /** Left out, the controller manager chooses. */
  readonly podRange?: string | undefined;
  readonly annotations?: Labels | undefined;
  readonly unschedulable?: boolean | undefined;
  readonly providerID?: string | undefined;
  /** A kubelet that starts on a Node without these fails its running pods, for want of room. */
  readonly allocatable?: Labels | undefined;
}

/**
 * Makes a Node ahead of its kubelet, so that it has its role and taints from the first moment, and the pod network
 * can be ready before the kubelet looks. Gives its pod range. A Node that exists is left as it is.
 */
export async function createNode(api: Kubernetes, node: NewNode, signal?: AbortSignal): Promise<string> {
  const { name, role, podRange, annotations, unschedulable, providerID, allocatable } = node;
  const labels = { [ROLE_LABELS[role]]: '', ...node.labels };
  // The API refuses two taints of one key and effect.
  const taints = [...new Map(node.taints.map((taint) => [`${taint.key}:${taint.effect}`, taint])).values()];
  const spec = { taints, unschedulable, providerID, ...(podRange ? { podCIDR: podRange, podCIDRs: [podRange] } : {}) };
  // kube-proxy waits for a Node to have an address, and looks only once a second.
  const status = { addresses: [{ type: 'InternalIP', address: node.address }], capacity: allocatable, allocatable };
  await unlessExists(api.create(NODES, { metadata: { name, labels, annotations }, spec, status }, { signal }));
  const what = `a pod range for ${name} (is the controller manager running, and has podRange a /24 left?)`;
  return waitFor({ what, timeout: 30 * SECOND, interval: 25, signal }, async () => {
    return (await api.get<Node>(`${NODES}/${name}`, { signal })).spec?.podCIDR;
  });
}

/** The labels that NodeRestriction would not let a kubelet give itself. A join token must not give them either. */
export function restrictedLabels(labels: Labels): string[] {
  const reserved = /(^|\.)(kubernetes\.io|k8s\.io)\//;
  const open = /(^|\.)(kubelet|node)\.kubernetes\.io\/|^topology\.kubernetes\.io\/(zone|region)$/;
  return Object.keys(labels).filter((key) => reserved.test(key) && !open.test(key) && key !== ROLE_LABELS.worker);
}

export function serverTaints(policy: Config['scheduleOnServers'], hasWorkers: boolean): Taint[] {
  const kept = policy === 'never' || (policy === 'auto' && hasWorkers);
  return kept ? [{ key: CONTROL_PLANE, effect: 'NoSchedule' }] : [];
}

/** Adds or removes the taint that keeps workloads off a server, and leaves its other taints alone. */
export async function setServerTaints(api: Kubernetes, name: string, wanted: readonly Taint[]): Promise<void> {
  const node = await api.get<Node>(`${NODES}/${name}`);
  const present = node.spec?.taints ?? [];
  const others = present.filter(({ key, effect }) => key !== CONTROL_PLANE || effect !== 'NoSchedule');
  if (others.length + wanted.length !== present.length) {
    const { resourceVersion } = node.metadata;
    await api.patch(`${NODES}/${name}`, { metadata: { resourceVersion }, spec: { taints: [...others, ...wanted] } });
  }
}
