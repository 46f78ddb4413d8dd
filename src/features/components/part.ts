import { Watched } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { waitUntil } from '../../runtime/parts.ts';
import { type ImagesStatus, importingImages } from './importing.ts';

export async function start(context: NodeContext): Promise<Part> {
  const images = new Watched<ImagesStatus | undefined>(undefined);
  return {
    tasks: [importingImages(context, images)],
    // A pod that starts before the pause image is there fails, and then backs off.
    gates: [waitUntil(images, 'kubelet', 'the images to be imported')],
    status: () => ({ images: images.value ?? { imported: false, problems: [] } }),
  };
}
