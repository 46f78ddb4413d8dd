import { type Kubernetes, unlessMissing } from '../base/clients/kubernetes.ts';
import { isReady, type Pod } from '../base/clients/kubernetes-types.ts';
import { mapAtMost } from '../base/concurrency.ts';
import { SECOND } from '../base/time.ts';

const PATIENCE = { timeout: 5 * SECOND };
const AT_ONCE = 10;

export interface Withdrawal {
  readonly node: string;
  /** All of the node's pods by default. */
  readonly labelSelector?: string;
  readonly reason: string;
  readonly message: string;
}

/**
 * Takes a node's pods out of their Services by marking them not ready, as Kubernetes does about a minute after a node
 * has gone. A kubelet writes its pods' true state back, so a mistake undoes itself. Gives the pods' names.
 */
export async function markPodsUnready(api: Kubernetes, withdrawal: Withdrawal): Promise<string[]> {
  const { node, labelSelector, reason, message } = withdrawal;
  const selectors = { fieldSelector: `spec.nodeName=${node}`, ...(labelSelector ? { labelSelector } : {}) };
  const pods = await api.list<Pod>('/api/v1/pods', { ...selectors, ...PATIENCE });
  const condition = { type: 'Ready', status: 'False', reason, message, lastTransitionTime: new Date().toISOString() };
  return mapAtMost(AT_ONCE, pods.filter(isReady), async ({ metadata: { name, namespace, uid } }) => {
    const path = `/api/v1/namespaces/${namespace}/pods/${name}/status`;
    const patch = { metadata: { uid }, status: { conditions: [condition] } };
    await unlessMissing(api.patch(path, patch, { type: 'strategic', ...PATIENCE }));
    return name;
  });
}
