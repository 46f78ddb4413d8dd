import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, MINUTE, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import { handle } from '../../runtime/routes/route.ts';
import { rollouts } from '../rollouts/feature.ts';
import type { ProgramSwitch } from '../rollouts/node/host.ts';
import { openStores } from '../rollouts/node/state.ts';
import { removeOldVersions } from './history.ts';
import { type NodeKeeper, nodeKeeper } from './pinned-node.ts';
import type { RunningVersions } from './plan.ts';
import { programSwitch } from './program-switch.ts';
import { packRelease } from './releases.ts';
import { prepareVersions, releaseFiles, runningVersions } from './routes.ts';

export async function start(context: NodeContext): Promise<Part> {
  const keeper = nodeKeeper(context);
  const programs = programSwitch(context, keeper);
  context.use(rollouts).switchProgramsWith(programs);
  return {
    tasks: [removingOldVersions(context, programs), movingToPinnedNode(keeper)],
    status: () => ({ nodejs: process.versions.node }),
    handlers: [
      handle(runningVersions, () => withNode(programs)),
      handle(prepareVersions, ({ versions }, { signal }) => programs.prepare(versions, signal).then(programs.current)),
      handle(releaseFiles, ({ name }) => packRelease(name)),
    ],
  };
}

async function withNode({ current }: ProgramSwitch): Promise<RunningVersions> {
  return { ...(await current()), node: process.versions.node };
}

function movingToPinnedNode(keeper: NodeKeeper): Task {
  const { journal } = openStores();
  return loop({ name: 'pinned Node', interval: HOUR }, async (signal) => {
    // An init or a join may be waiting for a daemon that has just started, and needs the link and the disk.
    if (process.uptime() < 30 || (await journal.read())) {
      return 30 * SECOND;
    }
    await keeper.fetch(signal, HOUR);
    if (!(await journal.read())) {
      await keeper.adopt(signal);
    }
    return keeper.isSettled() ? HOUR : MINUTE;
  });
}

function removingOldVersions(context: NodeContext, programs: ProgramSwitch): Task {
  const { journal } = openStores();
  return loop({ name: 'old versions', interval: HOUR, on: [context.node] }, async () => {
    if (await journal.read()) {
      return 2 * SECOND;
    }
    const removed = await removeOldVersions(await withNode(programs));
    if (removed.length > 0) {
      const message = `Removed ${removed.join(', ')}, since two other versions have run since.`;
      await recordEvent({ component: 'upgrade', action: 'removed', message, requestedBy: 'holdfast' });
    }
    return HOUR;
  });
}
