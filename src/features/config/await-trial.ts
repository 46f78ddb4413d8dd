// For commands only: it calls the daemon's socket.

import * as z from 'zod';
import { Failure } from '../../base/errors.ts';
import { waitFor } from '../../base/retry.ts';
import { MINUTE } from '../../base/time.ts';
import { trialSchema } from '../../runtime/config/in-force.ts';
import { callDaemon, DaemonDown } from '../../runtime/routes/call-daemon.ts';
import { statusWith } from '../../runtime/routes/common.ts';

const trialStatus = statusWith({
  configTrial: trialSchema
    .pick({ stage: true, programs: true })
    .extend({ unproven: z.array(z.string()).optional() })
    .optional(),
});

/**
 * Follows the daemon after a reload until the new config has run, and throws if it is rolled back. Returns the programs
 * that are down for another cause, with which it could not be tried.
 */
export async function awaitTrial(): Promise<readonly string[]> {
  const options = { what: 'the programs to run with the new config', timeout: 10 * MINUTE, interval: 250 };
  // A daemon that is killed comes back, and goes on with the trial.
  return waitFor({ ...options, tolerate: (error) => error instanceof DaemonDown }, async () => {
    const { configTrial: trial, problems } = await callDaemon(trialStatus, {}, { timeout: MINUTE });
    const undone = problems.find(({ id }) => id === 'config-rolled-back');
    if (undone && trial?.stage === 'rejected') {
      throw new Failure(undone.message, { fix: undone.fix });
    }
    return !trial || trial.stage === 'passed' || trial.programs.length === 0 ? [] : trial.unproven;
  });
}
