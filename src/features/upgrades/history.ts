// A node keeps the versions that it runs and the ones before, and removes the earlier ones that it has run.
// A version that it never ran was fetched for a reason, perhaps to a host with no internet, and stays.
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { exists, listFolder, readIfExists } from '../../base/files.ts';
import { withLock } from '../../base/lock.ts';
import { HOUR } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import { defaultsFile } from '../../runtime/store/layout.ts';
import { type Stored, storedFile } from '../../runtime/stored.ts';
import type { RunningVersions } from './plan.ts';

const KEPT = 2;
/** Where containerd keeps a folder for each container that has a shim. */
const BUNDLES = 'io.containerd.runtime.v2.task/k8s.io';

/** Each name becomes part of a path that is removed. */
const folderName = z.string().regex(/^\w[-+.\w]*$/);
/** By component, the newest first. */
const historySchema = z.object({ ran: z.record(folderName, z.array(folderName)) });

export function versionsFile(state: string): Stored<z.infer<typeof historySchema>> {
  return storedFile(join(state, 'versions.json'), historySchema);
}

export type Places = Readonly<Record<'state' | 'store' | 'releases' | 'containerdState', string>>;

/** Notes what runs now, and gives what it removed. Call it only between updates, so that a failed one counts for nothing. */
export async function removeOldVersions(running: RunningVersions, places: Places = paths): Promise<string[]> {
  const file = versionsFile(places.state);
  const before = (await file.read())?.ran ?? {};
  const ran = { ...before };
  const removed: string[] = [];
  for (const [component, current] of Object.entries(running)) {
    const history = [...new Set([current, ...(before[component] ?? [])])];
    const held: string[] = [];
    for (const version of history.slice(KEPT)) {
      const folder = component === 'holdfast' ? join(places.releases, version) : join(places.store, component, version);
      if (await isNeededByContainer(folder, places)) {
        held.push(version);
      } else if (await removeFolder(folder, component === 'holdfast' ? places.releases : places.store)) {
        await replaceDefault(places.store, component, version, current);
        removed.push(`${component} ${version}`);
      }
    }
    ran[component] = [...history.slice(0, KEPT), ...held];
  }
  if (!isDeepStrictEqual(ran, before)) {
    await file.write({ ran });
  }
  return removed;
}

/** A pod that no drain evicts, such as a DaemonSet's, is served to its end by the runc and the shim that started it. */
async function isNeededByContainer(folder: string, { containerdState }: Places): Promise<boolean> {
  const bundles = join(containerdState, BUNDLES);
  for (const container of await listFolder(bundles)) {
    for (const name of ['options.json', 'shim-binary-path']) {
      if ((await readIfExists(join(bundles, container, name)))?.includes(`${folder}/`)) {
        return true;
      }
    }
  }
  return false;
}

/** Renamed first, so that a kill leaves no half of a version under its name. False if it was not there. */
async function removeFolder(folder: string, root: string): Promise<boolean> {
  if (!(await exists(root))) {
    return false;
  }
  const doomed = join(root, '.removing');
  return withLock(root, { what: `a fetch into ${root}`, wait: HOUR }, async () => {
    await rm(doomed, { recursive: true, force: true });
    if (!(await exists(folder))) {
      return false;
    }
    await rename(folder, doomed);
    await rm(doomed, { recursive: true });
    return true;
  });
}

/** Otherwise the store would go on offering a version that it no longer has. */
async function replaceDefault(store: string, component: string, removed: string, current: string): Promise<void> {
  const defaults: Record<string, string | undefined> = (await defaultsFile(store).read()) ?? {};
  if (defaults[component] === removed) {
    await defaultsFile(store).write({ ...defaults, [component]: current });
  }
}
