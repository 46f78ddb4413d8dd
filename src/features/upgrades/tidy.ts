import { loop, type Task } from '../../base/tasks.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import { openStores } from '../rollouts/node/state.ts';
import { removeOldVersions } from './history.ts';
import { programSwitch } from './program-switch.ts';

export function removingOldVersions(context: NodeContext): Task {
  const { current } = programSwitch(context);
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
