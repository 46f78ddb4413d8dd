// What `status` says of a config that is not simply in force.

import { Failure, messageOf } from '../../../base/errors.ts';
import type { Config } from '../../../model/config/schema.ts';
import type { Complaint } from '../../../model/problems.ts';
import type { ProgramState } from '../../../model/program-state.ts';
import { caveatsOf } from '../../../runtime/config/caveats.ts';
import type { ReadConfig, Trial } from '../../../runtime/config/in-force.ts';
import { changedSettings, describeSettings } from '../../../runtime/config/settings.ts';
import { namedIn } from './verdict.ts';

const THEN_RELOAD = 'Then run "holdfast config reload".';

export function refusalProblem(error: unknown): Complaint {
  const fix = (error instanceof Failure && error.fix) || 'Mend the file.';
  const message = `the config on disk is refused, and the one before it stays in force: ${messageOf(error)}`;
  return { severity: 'fault', message, fix: `${fix} ${THEN_RELOAD}` };
}

export function undoneProblem(trial: Trial | undefined): Complaint | undefined {
  if (!trial?.failure) {
    return undefined;
  }
  const { program, how, settings, certain } = trial.failure;
  const message =
    trial.stage === 'rejected' || certain
      ? `the config was rolled back because of ${settings}: ${program} ${how}`
      : `the config before is in force again, to see whether ${program} runs without the change to ${settings}: it ${how}`;
  return { severity: 'fault', message, fix: `Mend that setting, or take it out. ${THEN_RELOAD}` };
}

/** For a config with nothing to go back to, such as a node's first, or one that release 0.1 took unseen. */
export async function namedProblem(
  states: readonly ProgramState[],
  inForce: ReadConfig,
): Promise<Complaint | undefined> {
  for (const { name, reason } of states.filter(({ phase }) => phase === 'crash-looping')) {
    const named = namedIn(reason, name, changedSettings({}, inForce.config));
    if (named.length > 0) {
      const message = `${name} will not start, and its last words name ${await describeSettings(named, inForce.sources)}`;
      return { severity: 'fault', message, fix: `Mend that setting, or what it points to. ${THEN_RELOAD}` };
    }
  }
  return undefined;
}

export function caveatProblem(config: Config): Complaint | undefined {
  const message = caveatsOf(config).join('; ');
  return message === '' ? undefined : { severity: 'warning', message, fix: `Change the config. ${THEN_RELOAD}` };
}
