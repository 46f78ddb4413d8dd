import { showUnits } from '../../base/clients/systemd.ts';
import { readBootId } from '../../base/proc.ts';
import { DAEMON_UNIT } from '../../model/program.ts';
import { withHostLock } from '../../runtime/host-lock.ts';
import { Operation } from '../../runtime/journal.ts';
import { finishRebuild } from './rebuild.ts';
import { type RebuildIntent, rebuildJournal } from './rebuild-journal.ts';

/** A restore or recovery that was cut short. One that left the server running as it was is checked and planned afresh. */
export async function unfinishedRebuild(): Promise<Operation<RebuildIntent> | undefined> {
  const operation = await Operation.resume(rebuildJournal, await readBootId());
  if (!operation || operation.hasBegun('set aside')) {
    return operation;
  }
  return (await showUnits([DAEMON_UNIT]))[0]?.active === 'active' ? undefined : operation;
}

export async function beginRebuild(intent: RebuildIntent): Promise<Operation<RebuildIntent>> {
  return Operation.begin(rebuildJournal, await readBootId(), intent);
}

/** For the daemon. Left in the journal, the operation would be taken up by a command that means to start another. */
export async function finishAbandonedRebuild(): Promise<void> {
  if (await rebuildJournal.read()) {
    await withHostLock('restore', async () => {
      const operation = await unfinishedRebuild();
      if (operation?.hasBegun('launch')) {
        await finishRebuild(operation);
      }
    });
  }
}
