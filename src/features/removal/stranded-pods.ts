import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Node, Pod } from '../../base/clients/kubernetes-types.ts';
import { someOf } from '../../base/text.ts';
import { Refusal } from '../../runtime/routes/call.ts';

/** An operator's or a cloud's word that the machine is off. */
const KNOWN_OFF = ['node.kubernetes.io/out-of-service', 'node.cloudprovider.kubernetes.io/shutdown'];

/** The pods that may still run on the node, and that could be started a second time once it is deleted. */
export function strandedPods(node: Node, pods: readonly Pod[]): string[] {
  if (node.spec?.taints?.some(({ key }) => KNOWN_OFF.includes(key))) {
    return [];
  }
  return pods
    .filter(({ status }) => status?.phase !== 'Succeeded' && status?.phase !== 'Failed')
    .filter(({ metadata }) => !metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node'))
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
}

/** For a node that is silent, which does not tell one that is off from one that is cut off, and runs on. */
export async function requireNoStrandedPods(api: Kubernetes, node: Node): Promise<void> {
  const { name } = node.metadata;
  const pods = strandedPods(node, await api.list<Pod>('/api/v1/pods', { fieldSelector: `spec.nodeName=${name}` }));
  if (pods.length > 0) {
    throw new Refusal(`${name} does not answer. If it is only cut off, its pods would run twice: ${someOf(pods)}`, {
      fix: `Make sure that it is off and stays off, then run "holdfast node remove ${name} --force".`,
    });
  }
}
