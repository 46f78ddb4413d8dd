import { Failure } from '../../../base/errors.ts';
import { MINUTE } from '../../../base/time.ts';
import { confirm, type JsonOption, print, printJson, terminalProgress } from '../../../runtime/cli/output.ts';
import { diffRendered } from '../config/diff.ts';
import { describeDisruption, disruptionBetween } from '../config/disruption.ts';
import { applyLocally, type LocalFix } from '../node/local-fix.ts';
import type { UpdateState } from '../node/state.ts';
import { printDifferences } from './preview.ts';

export interface LocalOptions extends JsonOption {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

/** Shows a change to this node alone, and has the daemon make it. */
export async function changeThisNode(state: UpdateState, fix: LocalFix, options: LocalOptions): Promise<void> {
  const differences = diffRendered(state.applied, fix.target);
  const disruption = disruptionBetween(state.applied, fix.target);
  if (!options.json) {
    printDifferences(differences);
    print(`This node: ${describeDisruption(disruption)}`);
  }
  if (!options.dryRun) {
    if (disruption.drain) {
      await confirm(`${disruption.reboot ? 'Reboot' : 'Change'} this node now, without draining it?`, options);
    }
    terminalProgress().step(disruption.reboot ? 'rebooting; "holdfast events" has the result afterwards' : 'applying');
    const { outcome, message, diagnosis } = await applyLocally(fix, 2 * MINUTE);
    if (outcome !== 'Done') {
      throw new Failure(`this node ${message}`, { fix: diagnosis?.join('\n') });
    }
  }
  if (options.json) {
    printJson({ differences, disruption, applied: !options.dryRun });
  } else if (!options.dryRun) {
    print(
      fix.base
        ? 'Applied. Apply it to the cluster too: this node takes no new config that lacks it.'
        : 'The fix is gone.',
    );
  }
}
