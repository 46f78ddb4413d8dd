import * as z from 'zod';
import { Failure } from '../../../base/errors.ts';
import { trialSchema } from '../../../runtime/config/in-force.ts';
import type { AnswerOf } from '../../../runtime/routes/call.ts';
import { statusWith } from '../../../runtime/routes/common.ts';

export const trialStatus = statusWith({
  configTrial: trialSchema
    .pick({ stage: true, programs: true })
    .extend({ unproven: z.array(z.string()).optional() })
    .optional(),
});

/**
 * Undefined while a new config has yet to run, and then the programs that are down for another cause, with which it
 * could not be tried. Throws if it was rolled back.
 */
export function outcomeOfTrial({ configTrial: trial, problems }: AnswerOf<typeof trialStatus>): string[] | undefined {
  const undone = problems.find(({ id }) => id === 'config-rolled-back');
  if (undone && trial?.stage === 'rejected') {
    throw new Failure(undone.message, { fix: undone.fix });
  }
  return !trial || trial.stage === 'passed' || trial.programs.length === 0 ? [] : trial.unproven;
}
