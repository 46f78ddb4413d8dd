import type { Source } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { handle } from '../../runtime/routes/route.ts';
import { tendingOwnNode } from './own-node.ts';
import { followingRoster } from './roster.ts';
import { ownTaints } from './routes.ts';

export async function start(context: NodeContext): Promise<Part<Source>> {
  const asServer = context.node.value.role === 'server' ? await servingOthers(context) : {};
  const roster = await followingRoster(context);
  return { ...combine(roster, tendingOwnNode(context), asServer), service: roster.service };
}

async function servingOthers(context: NodeContext): Promise<Part> {
  const carrying = handle(ownTaints, async (wish, { caller }) => {
    if (caller) {
      await (await import('./carried-marks.ts')).carryHostTaints(context.api, caller, wish);
    }
    return {};
  });
  return { leaderTasks: [(await import('./mend-nodes.ts')).mendingNodes(context)], handlers: [carrying] };
}
