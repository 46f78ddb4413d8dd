import { manifestsKeeper } from '../../controlplane/manifests/keeper.ts';
import type { NodeContext, Part } from '../context.ts';
import { onceApiAnswers } from '../when.ts';

export async function manifestsPart(context: NodeContext): Promise<Part> {
  const { api, members, node } = context;
  if (node.value.retired !== undefined) {
    return {};
  }
  const { tasks, status } = manifestsKeeper(api, members, node.value.name);
  return { tasks: [onceApiAnswers(context, ...tasks)], status: () => ({ manifests: status() }) };
}
