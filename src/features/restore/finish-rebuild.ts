import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, SECOND, sleep } from '../../base/time.ts';
import type { Problems } from '../../model/problems.ts';
import { NotServed, rebuildJournal } from './rebuild-journal.ts';

/** Time for the command to finish by itself, or to be run again. */
const LEFT_TO_THE_COMMAND = 30 * SECOND;

/** Finishes a restore or recovery whose command was killed, or failed, after it had started this daemon. */
export function finishingRebuild(problems: Problems): Task {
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
