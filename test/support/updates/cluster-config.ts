import type { TestNode } from '../node.ts';

export function clusterConfig(name: string, spec: object) {
  return { apiVersion: 'holdfast.dev/v1', kind: 'ClusterConfig', metadata: { name }, spec };
}

/** The pods that the Node says it has room for, which shows what its kubelet really runs with. */
export function podRoom(server: TestNode, node: string): Promise<string> {
  return server.run(['kubectl', 'get', 'node', node, '--output=jsonpath={.status.capacity.pods}']);
}
