import { stat } from 'node:fs/promises';
import * as z from 'zod';
import { loop, type Source, type Task, type Watched } from '../../base/tasks.ts';
import { MINUTE } from '../../base/time.ts';
import { healthPaths } from '../../model/program-state.ts';
import { recordEvent } from '../../runtime/events.ts';
import { storedFile } from '../../runtime/stored.ts';
import { Damaged } from '../../runtime/stored-twice.ts';

export const maintenanceSchema = z.object({
  since: z.string(),
  by: z.string(),
  reason: z.string(),
  until: z.iso.datetime().optional(),
});

/** While this stands, the daemon observes and reports but mends nothing. It outlasts a reboot. */
export type Maintenance = Readonly<z.infer<typeof maintenanceSchema>>;

export const maintenanceFile = storedFile<Maintenance>(healthPaths.maintenance, maintenanceSchema);

function hasLapsed({ until }: Maintenance): boolean {
  return until !== undefined && Date.parse(until) <= Date.now();
}

/** A damaged file still shows that somebody asked for maintenance, and nothing shows that they have ended it. */
function readFile(): Promise<Maintenance | undefined> {
  return maintenanceFile.read().catch(async (error: unknown) => {
    if (!(error instanceof Damaged)) {
      throw error;
    }
    const { mtime } = await stat(healthPaths.maintenance);
    return { since: mtime.toISOString(), by: 'somebody', reason: error.message };
  });
}

export async function readMaintenance(): Promise<Maintenance | undefined> {
  const maintenance = await readFile();
  return maintenance && !hasLapsed(maintenance) ? maintenance : undefined;
}

/** Keeps the value in step with the file, and ends a maintenance whose time is up. */
export function followMaintenance(value: Watched<Maintenance | undefined>, changed: Source): Task {
  return loop({ name: 'maintenance', interval: MINUTE, on: [changed] }, async () => {
    let found = await readFile();
    if (found && hasLapsed(found)) {
      const message = `maintenance ended at the time that ${found.by} set`;
      await recordEvent({ component: 'node', action: 'maintenance-off', message, requestedBy: found.by });
      await maintenanceFile.remove();
      found = undefined;
    }
    if (JSON.stringify(found) !== JSON.stringify(value.value)) {
      value.set(found);
    }
    return found?.until ? Math.min(MINUTE, Date.parse(found.until) - Date.now()) : MINUTE;
  });
}

export function describeMaintenance({ since, by, reason, until }: Maintenance): string {
  const ending = until ? `until ${until.slice(0, 19)}Z` : 'until "holdfast maintenance off"';
  const why = reason ? `: ${reason.replaceAll('\n', ' ')}` : '';
  return `Maintenance is on, and nothing is mended ${ending}. Set by ${by} at ${since.slice(0, 19)}Z${why}`;
}
