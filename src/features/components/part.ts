import { messageOf } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { loop, Watched } from '../../base/tasks.ts';
import { HOUR } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { waitUntil } from '../../runtime/parts.ts';
import type { Installed } from '../../runtime/store/installed.ts';
import { importImages } from './images.ts';

interface ImagesStatus {
  readonly imported: boolean;
  readonly problems: readonly string[];
}

/** Imports the node's image tars whenever containerd has started or the versions have changed. */
export async function start({ node, installed, ready }: NodeContext): Promise<Part> {
  const status = new Watched<ImagesStatus | undefined>(undefined);
  let importedFor: Installed | undefined;
  const onResult = (error: unknown): void => {
    if (error) {
      status.set({ imported: false, problems: [messageOf(error)] });
    }
  };
  const importing = loop({ name: 'images', interval: HOUR, on: [ready, installed], onResult }, async (signal) => {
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
  return {
    tasks: [importing],
    // A pod that starts before the pause image is there fails, and then backs off.
    gates: [waitUntil(status, 'kubelet', 'the images to be imported')],
    status: () => ({ images: status.value ?? { imported: false, problems: [] } }),
  };
}
