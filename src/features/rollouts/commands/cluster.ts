import { type Command, Option } from 'commander';
import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { Failure } from '../../../base/errors.ts';
import { formatDuration, parseDuration, SECOND, Timeout, withDeadline } from '../../../base/time.ts';
import { ifLostGoOnWith } from '../../../runtime/cli/asker.ts';
import { terminalProgress } from '../../../runtime/cli/output.ts';
import { followRollout, nodesDown, type RolloutReport } from '../rollout/report.ts';

/** setTimeout cannot count past 24 days. */
const LONGEST_WAIT = 2 ** 31 - 1;

/** No time-out, or one of zero, waits for as long as it takes. */
export function readTimeout(text: string | undefined): number {
  const given = text === undefined || text === '0' ? 0 : parseDuration(text);
  return given === 0 ? LONGEST_WAIT : Math.min(given, LONGEST_WAIT);
}

/** The flags of a command that starts a roll-out. As with join, --timeout alone is enough to wait. */
export function withRolloutOptions(command: Command): Command {
  return command
    .option('--wait', 'follow the roll-out to its end')
    .addOption(new Option('--timeout <duration>', 'like --wait, but stop after this long').implies({ wait: true }))
    .option('--accept-downtime', 'let one or two servers roll for this change, which interrupts the API');
}

/** Shows a roll-out's progress until it ends. */
export async function follow(
  api: Kubernetes,
  pools: readonly string[] | undefined,
  timeout: number,
): Promise<RolloutReport> {
  const { step, warn } = terminalProgress();
  // The roll-out may reboot this very server.
  await ifLostGoOnWith(['rollout', 'status', `--timeout=${timeout / SECOND}s`, ...(pools?.length === 1 ? pools : [])]);
  const rollout = await withDeadline({ what: 'the roll-out', timeout }, (signal) =>
    followRollout(api, { pools, onChange: step, signal }),
  ).catch((error: unknown) => {
    const fix = 'It carries on. "holdfast rollout status" says what each node waits for.';
    throw error instanceof Timeout
      ? new Failure(`the roll-out has not ended after ${formatDuration(timeout)}`, { fix })
      : error;
  });
  const down = nodesDown(rollout);
  if (down.length > 0) {
    warn(`down, and updated on return: ${down.join(', ')}`);
  }
  return rollout;
}
