import { join } from 'node:path';
import { runningNode } from '../scripts/self-contained.mjs';
import { importSource } from './source.mjs';

/** The official build of the Node that this release pins or, where it cannot be had, the one that runs this script. */
export async function nodeToShip(store, mirror) {
  const { ensureNode } = await importSource('features/components/node.ts');
  const { findPinnedNode } = await importSource('runtime/store/installed.ts');
  const { terminalProgress } = await importSource('runtime/cli/output.ts');
  const progress = terminalProgress();
  try {
    await ensureNode({ source: 'official', mirror }, { store, progress });
  } catch (error) {
    progress.warn(
      `the packages get this machine's Node ${process.versions.node}, not the pinned one: ${error.message}`,
    );
    return runningNode();
  }
  const { folder } = await findPinnedNode([store]);
  return { program: join(folder, 'bin/node'), licence: join(folder, 'lib/LICENSE') };
}
