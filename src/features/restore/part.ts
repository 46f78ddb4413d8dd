import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { enterEpoch } from './enter-epoch.ts';
import { EPOCH_PATH } from './epoch.ts';
import { EpochKeeper } from './epoch-keeper.ts';
import { finishingRebuild } from './finish-rebuild.ts';
import { standing } from './keep-standing.ts';

export async function start(context: NodeContext): Promise<Part> {
  const { role, retired } = context.node.value;
  const serves = role === 'server' && retired === undefined;
  const finishing = serves ? [onceApiAnswers(context, finishingRebuild(context.problems))] : [];
  return combine(epochs(context), standing(context), { tasks: finishing });
}

function epochs(context: NodeContext): Part {
  const { node, cluster, members, leading } = context;
  const keeper = new EpochKeeper({
    node,
    cluster,
    members,
    leading,
    enter: (notice, signal) => enterEpoch(context, notice, signal),
  });
  return {
    tasks: keeper.tasks,
    // The two sides of a restore do not know each other's keys.
    peer: [
      {
        method: 'GET',
        path: EPOCH_PATH,
        allow: 'anyone',
        handle: ({ query }) => keeper.answer(query.get('cluster'), Number(query.get('after'))),
      },
      { method: 'POST', path: EPOCH_PATH, allow: 'anyone', handle: ({ body }) => keeper.receive(body) },
    ],
  };
}
