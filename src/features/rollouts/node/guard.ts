import { lastJournalLines, resetFailedUnits, startUnits } from '../../../base/clients/systemd.ts';
import { succeeds } from '../../../base/errors.ts';
import { readBootId } from '../../../base/proc.ts';
import { formatDuration, monotonic, SECOND, sleep } from '../../../base/time.ts';
import { DAEMON_UNIT } from '../../../model/program.ts';
import { Operation } from '../../../runtime/journal.ts';
import { callDaemon } from '../../../runtime/routes/call-daemon.ts';
import { nothing, status } from '../../../runtime/routes/common.ts';
import { stopUnits } from '../../../runtime/units.ts';
import { Disk } from './disk.ts';
import { tryAll, writingActs } from './settle.ts';
import { openStores } from './state.ts';
import { system } from './system.ts';

/** Any answer shows that the daemon runs, whichever release it is of. */
const ANY_STATUS = { ...status, answer: nothing };

/**
 * Runs in a unit of its own while an update changes the daemon's. If the daemon stays silent, this puts the files back
 * and starts it, and the daemon finishes the roll-back.
 */
export async function guardUpdate(signal: AbortSignal): Promise<void> {
  const { journal } = openStores();
  const bootId = await readBootId();
  let lastHeard = monotonic();
  for (let entry = await journal.read(); entry; entry = await journal.read()) {
    if (await succeeds(callDaemon(ANY_STATUS, {}, { signal }))) {
      lastHeard = monotonic();
    }
    const patience = entry.intent.order.healthTimeoutSeconds * SECOND;
    if (monotonic() - lastHeard > patience) {
      // Stopped first, so that the journal has one writer.
      await stopUnits([DAEMON_UNIT]);
      const operation = await Operation.resume(journal, bootId);
      if (operation?.intent.plan) {
        const reason = `holdfast's daemon did not run for ${formatDuration(patience)}`;
        const diagnosis = await lastJournalLines({ unit: DAEMON_UNIT, lines: 3 }).catch(() => []);
        await operation.amend({ ...operation.intent, failure: operation.intent.failure ?? { reason, diagnosis } });
        await tryAll(writingActs({ disk: new Disk(), system }, operation.intent.plan.before));
      }
      await resetFailedUnits([DAEMON_UNIT]);
      await startUnits([DAEMON_UNIT], { wait: false });
      return;
    }
    await sleep(SECOND, signal);
  }
}
