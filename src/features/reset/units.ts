import { rm } from 'node:fs/promises';
import { reloadSystemd, resetFailedUnits, showUnits } from '../../base/clients/systemd.ts';
import { exists, listFolder, removeDurably, TEMPORARY_SUFFIX } from '../../base/files.ts';
import { paths } from '../../model/paths.ts';
import { DAEMON_UNIT } from '../../model/program.ts';
import { GUARD_UNIT } from '../../model/resources.ts';
import { OWN_UNITS } from '../../runtime/processes.ts';
import { stopUnits } from '../../runtime/units.ts';
import { SHUTDOWN_FILES } from '../health/runtime/shutdown.ts';
import { stopInOrder } from '../health/units.ts';
import type { Stage } from './scope.ts';
import { select } from './select.ts';

/** The guard of an update would start the daemon again, and the daemon all the others. */
const STARTERS = [GUARD_UNIT, DAEMON_UNIT];
const BOOT_LINKS = STARTERS.map((unit) => `${paths.units}/multi-user.target.wants/${unit}`);

async function listUnits(): Promise<string[]> {
  const states = await showUnits(OWN_UNITS);
  return states.filter(({ loaded, active }) => loaded || active !== 'inactive').map(({ name }) => name);
}

export const unitStage: Stage = {
  name: 'units',
  title: 'Stop and remove units',
  list: async () => [...(await listUnits()), ...(await select(BOOT_LINKS, exists))],
  async remove() {
    // First, so that a boot in the middle of a reset starts nothing again.
    await Promise.all(BOOT_LINKS.map(removeDurably));
    await stopUnits(STARTERS);
    await stopInOrder(OWN_UNITS);
    await resetFailedUnits(OWN_UNITS);
    for (const name of await listFolder(paths.units)) {
      if (OWN_UNITS.includes(name) || (name.startsWith('.holdfast') && name.endsWith(TEMPORARY_SUFFIX))) {
        await rm(`${paths.units}/${name}`, { force: true });
      }
    }
    await Promise.all(Object.values(SHUTDOWN_FILES).map((path) => rm(path, { force: true })));
    await reloadSystemd();
  },
};
