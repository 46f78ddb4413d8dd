import { someOf } from '../../../base/text.ts';
import type { Problem } from '../../../model/problems.ts';
import { REBOOT_REQUIRED_FILE, type RecordSpec, type RecordStatus } from '../resources/node-record.ts';
import { adviceFor } from '../rollout/problems.ts';

/** What a node's own status should say of its host configuration, by the id of each problem. */
export function problemsOf(
  spec: RecordSpec | undefined,
  status: RecordStatus | undefined,
): Record<string, Omit<Problem, 'id'> | undefined> {
  const { stopped, pool = '' } = spec ?? {};
  const { drift, rebootRequired } = status ?? {};
  return {
    'update-stopped': stopped && {
      severity: stopped.state === 'Failed' || stopped.state === 'Held' ? 'fault' : 'warning',
      message: `this node is ${stopped.state} in pool ${pool}: ${stopped.reason}`,
      fix: `On a server: ${adviceFor(stopped.state, pool)}`,
    },
    'host-files-drifted': drift && {
      severity: 'warning',
      message: `files have drifted from their MachineConfig: ${someOf(drift.map(({ path, problem }) => `${path} ${problem}`))}`,
      fix: '"holdfast rollout diff" on this node shows how. Put the change in the MachineConfig, or the next update sets it aside.',
    },
    'reboot-required': rebootRequired
      ? {
          severity: 'warning',
          message: `${REBOOT_REQUIRED_FILE} asks for a reboot`,
          fix: `A pool with a maintenance window does that by itself. Otherwise run "holdfast rollout restart ${pool}" on a server.`,
        }
      : undefined,
  };
}
