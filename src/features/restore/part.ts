import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, SECOND, sleep } from '../../base/time.ts';
import type { Problems } from '../../model/problems.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { combine } from '../../runtime/parts.ts';
import { onceApiAnswers } from '../../runtime/when.ts';
import { NotServed, rebuildJournal } from './rebuild-journal.ts';
import { spreadEpoch } from './spread-epoch.ts';
import { keepStanding } from './standing.ts';

/** Time for the command to finish by itself, or to be run again. */
const LEFT_TO_THE_COMMAND = 30 * SECOND;

export async function start(context: NodeContext): Promise<Part> {
  const { role, retired } = context.node.value;
  const serves = role === 'server' && retired === undefined;
  const finishing = serves ? [onceApiAnswers(context, finishingRebuild(context.problems))] : [];
  return combine(spreadEpoch(context), keepStanding(context), { tasks: finishing });
}

/** Finishes a restore or recovery whose command was killed, or failed, after it had started this daemon. */
function finishingRebuild(problems: Problems): Task {
  const onResult = (error: unknown): void => {
    const fault =
      error instanceof NotServed && ({ severity: 'fault', message: error.message, fix: error.fix ?? '' } as const);
    problems.set('restore-not-served', fault || undefined);
  };
  return loop({ name: 'unfinished restore', interval: HOUR, onResult }, async (signal) => {
    if ((await rebuildJournal.read())?.steps.launch) {
      await sleep(LEFT_TO_THE_COMMAND, signal);
      const { finishAbandonedRebuild } = await import('./unfinished.ts');
      await finishAbandonedRebuild();
    }
  });
}
