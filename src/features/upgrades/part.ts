import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { handle } from '../../runtime/routes/route.ts';
import { rollouts } from '../rollouts/feature.ts';
import type { ProgramSwitch } from '../rollouts/node/host.ts';
import { openStores } from '../rollouts/node/state.ts';
import { removeOldVersions } from './history.ts';
import { programSwitch } from './program-switch.ts';
import { packRelease } from './releases.ts';
import { prepareVersions, releaseFiles, runningVersions } from './routes.ts';

export async function start(context: NodeContext): Promise<Part> {
  const programs = programSwitch(context);
  context.use(rollouts).switchProgramsWith(programs);
  return {
    tasks: [removingOldVersions(context, programs)],
    handlers: [
      handle(runningVersions, programs.current),
      handle(prepareVersions, ({ versions }, { signal }) => programs.prepare(versions, signal).then(programs.current)),
      handle(releaseFiles, ({ name }) => packRelease(name)),
    ],
  };
}

function removingOldVersions(context: NodeContext, { current }: ProgramSwitch): Task {
  const { journal } = openStores();
  return loop({ name: 'old versions', interval: HOUR, on: [context.node] }, async () => {
    if (await journal.read()) {
      return 2 * SECOND;
    }
    const removed = await removeOldVersions(await current());
    if (removed.length > 0) {
      const message = `Removed ${removed.join(', ')}, since two other versions have run since.`;
      await recordEvent({ component: 'upgrade', action: 'removed', message, requestedBy: 'holdfast' });
    }
    return HOUR;
  });
}
