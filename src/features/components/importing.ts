import { messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { loop, type Task, type Watched } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Installed } from '../../runtime/store/installed.ts';
import { importImages } from './images.ts';

export interface ImagesStatus {
  readonly imported: boolean;
  readonly problems: readonly string[];
}

/** Imports the node's image tars whenever containerd has started or the versions have changed. */
export function importingImages(
  { node, installed, ready }: NodeContext,
  status: Watched<ImagesStatus | undefined>,
): Task {
  let importedFor: Installed | undefined;
  const onResult = (error: unknown): void => {
    if (error) {
      status.set({ imported: false, problems: [messageOf(error)] });
    }
  };
  return loop({ name: 'images', interval: HOUR, on: [ready, installed], onResult }, async (signal) => {
    const wanted = installed.value;
    if (!ready.value.has('containerd')) {
      importedFor = undefined;
    } else if (importedFor !== wanted) {
      const { problems } = await importImages(wanted, node.value.role, signal);
      problems.forEach(log.warn);
      status.set({ imported: true, problems });
      importedFor = wanted;
    }
  });
}
