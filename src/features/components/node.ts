import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { makeFolder } from '../../base/files.ts';
import { withLock } from '../../base/lock.ts';
import { HOUR } from '../../base/time.ts';
import type { ComponentSettings } from '../../model/config/components.ts';
import { paths } from '../../model/paths.ts';
import { hostArchitecture } from '../../runtime/store/catalogue.ts';
import { findPinnedNode } from '../../runtime/store/installed.ts';
import { NODE_STORES } from '../../runtime/store/layout.ts';
import { seal } from './seal.ts';
import { fetchNode } from './sources/node.ts';
import type { EnsureOptions } from './store.ts';

/** Fetches the Node that this release pins, unless a store has it. */
export async function ensureNode(settings: ComponentSettings, options: EnsureOptions): Promise<void> {
  const { store = paths.store, architecture = hostArchitecture() } = options;
  const stores = options.store === undefined ? NODE_STORES : [store];
  if (await findPinnedNode(stores)) {
    return;
  }
  await makeFolder(store);
  await withLock(store, { what: `another fetch into ${store}`, wait: HOUR }, async () => {
    // Whoever held the lock may have fetched it meanwhile.
    if (await findPinnedNode(stores)) {
      return;
    }
    options.progress.step('Fetching node');
    const scratch = join(store, '.staging');
    const folder = join(scratch, 'node');
    await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch, { mode: 0o700 });
    try {
      await mkdir(join(folder, 'bin'), { recursive: true });
      await mkdir(join(folder, 'lib'));
      const fetched = await fetchNode(settings, folder, { ...options, scratch, architecture });
      await seal({ ...fetched, component: 'node', folder, architecture }, store);
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  });
}

/** The same, where the work can go on without it: a bundle or a mirror that was filled for release 0.1 has no Node. */
export async function offerNode(settings: ComponentSettings, options: EnsureOptions): Promise<void> {
  await ensureNode(settings, options).catch((error: unknown) => {
    options.signal?.throwIfAborted();
    options.progress.warn(`Node was not fetched, so a daemon keeps the one that it has: ${messageOf(error)}`);
  });
}
