import { createHash } from 'node:crypto';
import { rename } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { runCommand } from '../../base/command.ts';
import { Failure } from '../../base/errors.ts';
import { exists } from '../../base/files.ts';
import type { Progress } from '../../base/progress.ts';
import { withScratchFolder } from '../../base/scratch.ts';
import { MINUTE } from '../../base/time.ts';
import { debianMirror, KEYRING } from '../../features/components/sources/debian.ts';
import { paths } from '../../model/paths.ts';
import { SHARED_IN_NODE, sharedStore } from '../layout.ts';
import script from './image.sh';

/** Named for its recipe, so that a release with another recipe builds its own. */
export function imagePath(): string {
  return join(
    dirname(sharedStore()),
    `debian-13-${createHash('sha256').update(script).digest('hex').slice(0, 12)}.raw`,
  );
}

export async function provideImage(progress: Progress): Promise<void> {
  if (await exists(imagePath())) {
    return;
  }
  if (!(await exists(KEYRING))) {
    throw new Failure("a VM's disk is built from Debian's packages, and their keys are missing", {
      fix: 'On Debian or Ubuntu: sudo apt-get install debian-archive-keyring',
    });
  }
  progress.step('Building a disk with Debian 13, once');
  const MIRROR = (await debianMirror()) ?? 'http://deb.debian.org/debian';
  const env = { MIRROR, KEYRING, SHARED_AT: SHARED_IN_NODE, STORE_AT: paths.sharedStore };
  await withScratchFolder(join(dirname(imagePath()), 'image-'), async (cwd) => {
    await runCommand(['unshare', '--mount', 'sh', '-c', script], { cwd, env, timeout: 30 * MINUTE });
    if (!(await exists(imagePath()))) {
      await rename(join(cwd, 'disk.raw'), imagePath());
    }
  });
}
