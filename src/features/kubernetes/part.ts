import { loop, Watched } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine, waitUntil } from '../../runtime/parts.ts';
import { provideApiFiles } from './api-files.ts';
import { keepServiceRules } from './service-rules/keeping.ts';

export async function start(context: NodeContext): Promise<Part> {
  const { node, ready, cluster, config, installed } = context;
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
  const provided = new Watched(false);
  const provide = loop(
    { name: "the API server's files", interval: HOUR, on: [cluster, config, installed] },
    async () => {
      await provideApiFiles();
      provided.set(true);
    },
  );
  const files = { tasks: [provide], gates: [waitUntil(provided, 'kube-apiserver', 'its files')] };
  const controlPlane = await (await import('./control-plane.ts')).controlPlanePart(context);
  return { ...controlPlane, ...combine(onEveryNode, files, controlPlane) };
}
