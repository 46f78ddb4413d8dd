import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { ownNodePart } from './own-node.ts';
import { rosterPart } from './roster.ts';

export async function start(context: NodeContext): Promise<Part> {
  const leaderTasks =
    context.node.value.role === 'server' ? [(await import('./mend-nodes.ts')).keepingNodes(context)] : [];
  return combine(await rosterPart(context), await ownNodePart(context), { leaderTasks });
}
