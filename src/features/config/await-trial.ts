// For commands only: it calls the daemon's socket.

import { waitFor } from '../../base/retry.ts';
import { MINUTE } from '../../base/time.ts';
import { callDaemon, DaemonDown } from '../../runtime/routes/call-daemon.ts';
import { outcomeOfTrial, trialStatus } from './trial/outcome.ts';

/** Follows the daemon after a reload until the new config's trial has an outcome. */
export async function awaitTrial(): Promise<readonly string[]> {
  const options = { what: 'the programs to run with the new config', timeout: 10 * MINUTE, interval: 250 };
  // A daemon that is killed comes back, and goes on with the trial.
  return waitFor({ ...options, tolerate: (error) => error instanceof DaemonDown }, async () =>
    outcomeOfTrial(await callDaemon(trialStatus, {}, { timeout: MINUTE })),
  );
}
