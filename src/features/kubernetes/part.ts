import { Watched } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine, waitUntil } from '../../runtime/parts.ts';
import { keepServiceRules } from './service-rules/keeper.ts';

export async function start(context: NodeContext): Promise<Part> {
  const { node, ready } = context;
  const rolesExist = new Watched(node.value.registered);
  ready.subscribe(() => rolesExist.set(rolesExist.value || ready.value.has('kube-apiserver')));
  const onEveryNode: Part = {
    tasks: [keepServiceRules(context)],
    // The first server may be registered before the API server has made kube-proxy's role.
    gates: [waitUntil(rolesExist, 'kube-proxy', 'the API server to be ready')],
  };
  if (node.value.role === 'worker') {
    return onEveryNode;
  }
  const server = (await import('./server.ts')).serverPart(context);
  return { ...server, ...combine(onEveryNode, server) };
}
