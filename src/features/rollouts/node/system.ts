import { dirname, join } from 'node:path';
import {
  disableUnits,
  enableUnits,
  reloadSystemd,
  reloadUnits,
  resetFailedUnits,
  showUnits,
  startUnits,
} from '../../../base/clients/systemd.ts';
import { renderUnit } from '../../../base/clients/systemd-unit.ts';
import { runCommand, tryCommand } from '../../../base/command.ts';
import { Failure, messageOf } from '../../../base/errors.ts';
import { exists, removeDurably, writeDurably } from '../../../base/files.ts';
import { MINUTE, SECOND, sleep } from '../../../base/time.ts';
import { paths } from '../../../model/paths.ts';
import { GUARD_UNIT } from '../../../model/resources.ts';
import { stopUnits } from '../../../runtime/units.ts';
import { restartOnPurpose } from '../../health/restart.ts';
import { RebootRefused, type System } from './host.ts';
import { whyNoReboot } from './reboot-blockers.ts';

const GUARD_FILE = `${paths.units}/${GUARD_UNIT}`;

async function isEnabled(unit: string): Promise<boolean> {
  return (await tryCommand(['systemctl', 'is-enabled', '--', unit])).stdout.trim() === 'enabled';
}

async function setEnabled(unit: string, enabled: boolean): Promise<void> {
  if (enabled) {
    await enableUnits([unit]);
  } else if (await isEnabled(unit)) {
    await disableUnits([unit]);
  }
  // systemctl does not sync the links that it makes.
  await runCommand(['sync', '--file-system', paths.units], { timeout: 5 * MINUTE });
}

/** systemd and the kernel of this host. */
export const system: System = {
  run: (argv) => runCommand(argv, { timeout: 5 * MINUTE }),
  isEnabled,
  setEnabled,
  isRunning: async (unit) => (await showUnits([unit])).some(({ active }) => active !== 'inactive'),
  readUnitFiles: reloadSystemd,
  whyNoReboot,

  async reload(units, { signal }) {
    // systemd refuses to reload a unit that has failed, which would roll back the very config that mends it.
    const active = (await showUnits(units, signal)).filter((unit) => unit.active !== 'failed');
    await reloadUnits([...new Set(active.map(({ name }) => name))], { signal });
  },

  async restart(units, purpose) {
    // A unit that a bad config drove into its start limit would refuse the restart that mends it.
    await resetFailedUnits(units);
    await restartOnPurpose(units, purpose);
  },

  async stop(units, { signal }) {
    await stopUnits(units, { signal });
    await resetFailedUnits(units);
  },

  async reboot({ signal }) {
    const error = await runCommand(['systemctl', 'reboot', '--no-block']).then(() => undefined, messageOf);
    // The shutdown can kill systemctl before it has answered, so even an error may be followed by the reboot.
    await sleep(error ? 30 * SECOND : 15 * MINUTE, signal);
    throw error
      ? new RebootRefused(`the host did not reboot: ${error}`)
      : new Failure('the host did not reboot: systemd took the request 15 minutes ago');
  },

  async setGuard(armed) {
    if (armed) {
      const unit = renderUnit({
        description: "Rolls back a MachineConfig that keeps holdfast's daemon from running",
        command: [process.execPath, join(dirname(process.argv[1] ?? ''), 'cli.js'), 'rollout', 'guard'],
        service: { Restart: 'on-failure', RestartSec: '5' },
        install: { WantedBy: 'multi-user.target' },
      });
      await writeDurably(GUARD_FILE, unit, 0o644);
      await setEnabled(GUARD_UNIT, true);
      await startUnits([GUARD_UNIT]);
    } else if (await exists(GUARD_FILE)) {
      await stopUnits([GUARD_UNIT]);
      await setEnabled(GUARD_UNIT, false);
      await removeDurably(GUARD_FILE);
      await reloadSystemd();
    }
  },
};
