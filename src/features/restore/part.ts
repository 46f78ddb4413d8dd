import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { finishingRebuild } from './finish-rebuild.ts';
import { spreadEpoch } from './spread-epoch.ts';
import { keepStanding } from './standing.ts';

export async function start(context: NodeContext): Promise<Part> {
  const { role, retired } = context.node.value;
  const serves = role === 'server' && retired === undefined;
  const finishing = serves ? [onceApiAnswers(context, finishingRebuild(context.problems))] : [];
  return combine(spreadEpoch(context), keepStanding(context), { tasks: finishing });
}
