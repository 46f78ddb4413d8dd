import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { succeeds } from '../../base/errors.ts';
import type { Config } from '../../model/config/schema.ts';
import type { Traces } from '../../runtime/feature.ts';
import { describeUnmounted, type Root, surveyRoots } from './disks.ts';
import { DELETED, listFolders } from './folders.ts';

/** No flag of reset deletes a volume: `--purge` is about the cluster's keys. */
export function traces({ config }: { config: Config }): Traces {
  const { path } = config.storage;
  // A damaged record must not stop a reset.
  const roots = (): Promise<Root[]> => surveyRoots(path).catch(() => [{ path, unmounted: undefined }]);
  return {
    name: 'volumes',
    title: 'Keep the data of volumes, which no pod can reach until this host joins again under its name',
    async list() {
      const all = await roots();
      const folders = await listFolders(all.map((root) => root.path));
      return [
        ...folders.map((each) => `${each.until ? 'deleted ' : ''}claim ${each.namespace}/${each.claim}: ${each.path}`),
        ...all.filter(({ unmounted }) => unmounted).map((root) => `perhaps more, since ${describeUnmounted(root)}`),
      ];
    },
    async remove() {
      // It goes only if it is empty.
      await Promise.all((await roots()).map((root) => succeeds(rmdir(join(root.path, DELETED)))));
    },
  };
}
