import { randomUUID } from 'node:crypto';
import { Failure } from '../../../base/errors.ts';
import { waitFor } from '../../../base/retry.ts';
import { HOUR, MINUTE, SECOND } from '../../../base/time.ts';
import { confirm, type JsonOption, print, printJson, terminalProgress } from '../../../runtime/cli/output.ts';
import { currentUser } from '../../../runtime/events.ts';
import { callDaemon, DaemonDown } from '../../../runtime/routes/call-daemon.ts';
import { diffRendered } from '../config/diff.ts';
import { describeDisruption, disruptionBetween } from '../config/disruption.ts';
import type { LocalFix } from '../node/local-fix.ts';
import { openStores, type Result, type UpdateState } from '../node/state.ts';
import { printDifferences } from '../print-preview.ts';
import { fixLocally } from '../routes.ts';

const HEALTH_TIMEOUT = 2 * MINUTE;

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
    const { outcome, message, diagnosis } = await applyLocally(fix);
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

/** Hands the fix to the daemon and waits for the result. A reboot ends the wait, and not the update. */
async function applyLocally(fix: LocalFix): Promise<Result> {
  const order = {
    id: randomUUID(),
    config: fix.target.name,
    reboot: false,
    cause: 'a fix was applied on the node',
    requestedBy: currentUser(),
    restartedAt: '',
    resumedAt: '',
    healthTimeoutSeconds: HEALTH_TIMEOUT / SECOND,
    minHealthySeconds: 2,
  };
  await callDaemon(fixLocally, { ...fix, order }).catch((cause: unknown) => {
    const fixed = 'Mend the files by hand and start it; see "systemctl status holdfast".';
    throw cause instanceof DaemonDown ? new Failure(cause.message, { cause, fix: fixed }) : cause;
  });
  const { state } = openStores();
  const patience = { what: 'the daemon to apply the fix', timeout: 2 * HEALTH_TIMEOUT + HOUR, interval: 200 };
  return waitFor(patience, async () => {
    const result = (await state.read())?.lastLocal;
    return result?.order.id === order.id && result;
  });
}
