import { removeOldVersions } from '../../controlplane/upgrade/history.ts';
import { recordEvent } from '../../host/events.ts';
import { loop, type Task } from '../../host/tasks.ts';
import { HOUR, SECOND } from '../../host/time.ts';
import { openStores } from '../../updates/node/state.ts';
import type { NodeContext } from '../context.ts';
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
