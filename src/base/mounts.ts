import { realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { tolerate } from './errors.ts';
import { isWithin } from './files.ts';
import type { Mount } from './proc.ts';

/** The path with every link in it resolved, which is how the mount table spells it. It need not exist. */
export async function resolveLinks(path: string): Promise<string> {
  const real = await tolerate(realpath(path), 'ENOENT', 'ENOTDIR', 'EACCES');
  return real ?? join(await resolveLinks(dirname(path)), basename(path));
}

/** The mount on which a path is, or would be made. */
export async function mountHolding(path: string, mounts: readonly Mount[]): Promise<Mount | undefined> {
  const real = await resolveLinks(path);
  // The sort is stable, so of mounts stacked on one point the latest comes last.
  return mounts
    .filter((mount) => isWithin(real, mount.path))
    .sort((first, second) => first.path.length - second.path.length)
    .at(-1);
}
