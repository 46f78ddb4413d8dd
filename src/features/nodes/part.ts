import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { tendingOwnNode } from './own-node.ts';
import { followingRoster } from './roster.ts';

export async function start(context: NodeContext): Promise<Part> {
  const leaderTasks =
    context.node.value.role === 'server' ? [(await import('./mend-nodes.ts')).mendingNodes(context)] : [];
  return combine(await followingRoster(context), tendingOwnNode(context), { leaderTasks });
}
