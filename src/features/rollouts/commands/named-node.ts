import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import type { Node } from '../../../base/clients/kubernetes-types.ts';
import { BadInput } from '../../../base/errors.ts';
import { collections } from '../../../model/resources.ts';

/** The Node of a name that a user typed. */
export async function requireNode(api: Kubernetes, name: string): Promise<Node> {
  const node = /^[a-z0-9][a-z0-9.-]*$/.test(name) && (await api.find<Node>(`${collections.nodes}/${name}`));
  if (!node) {
    throw new BadInput(`there is no node "${name}"`, { fix: 'List them with "kubectl get nodes".' });
  }
  return node;
}
