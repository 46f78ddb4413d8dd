import { constants, type Stats } from 'node:fs';
import { type FileHandle, lstat, mkdir, open, readlink, rename, rmdir, symlink, unlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import * as z from 'zod';
import { Failure, tolerate } from '../../../base/errors.ts';
import { TEMPORARY_SUFFIX } from '../../../base/files.ts';
import { MiB } from '../../../base/input.ts';
import { whyReserved } from '../resources/fields.ts';

const ownership = { mode: z.int(), uid: z.int(), gid: z.int() };

export const snapshotSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('absent') }),
  z.object({ type: z.literal('file'), base64: z.string(), ...ownership }),
  z.object({ type: z.literal('directory'), ...ownership }),
  z.object({ type: z.literal('link'), target: z.string() }),
]);

/** What is at a path, in enough detail to put it back. */
export type Snapshot = z.infer<typeof snapshotSchema>;
export const ABSENT: Snapshot = { type: 'absent' };

const LARGEST_FILE = 4 * MiB;
const MOST_LINKS = 16;
const FOLDER = constants.O_RDONLY | constants.O_DIRECTORY | constants.O_NOFOLLOW;

/** Node has no openat. A path through /proc starts from the open folder, wherever that has since been moved. */
function inside(folder: FileHandle, name: string): string {
  return `/proc/self/fd/${folder.fd}/${name}`;
}

async function using<T>(handle: FileHandle, work: (handle: FileHandle) => Promise<T>): Promise<T> {
  try {
    return await work(handle);
  } finally {
    await handle.close();
  }
}

function ownershipOf({ mode, uid, gid }: Stats): { mode: number; uid: number; gid: number } {
  return { mode: mode & 0o7777, uid, gid };
}

/** Only a link of our own, in a folder where nobody else could have put it, is ours to follow. */
function isTrusted(link: Stats, folder: Stats): boolean {
  const ours = ({ uid }: Stats): boolean => uid === 0 || uid === process.geteuid?.();
  return ours(link) && ours(folder) && (folder.mode & 0o022) === 0;
}

/**
 * The host's files, for a root process that writes where other users can too. Paths are walked one open folder at a
 * time, so no link can be swapped in between the check and the write. A link at the end of a path is never followed.
 */
export class Disk {
  readonly root: string;

  constructor(root = '/') {
    this.root = root;
  }

  /** For reading what is not managed, such as /proc/cmdline. */
  pathOf(path: string): string {
    return join(this.root, path);
  }

  async inspect(path: string): Promise<Snapshot> {
    const folder = await this.#openParent(path);
    if (!folder) {
      return ABSENT;
    }
    return using(folder, async () => {
      const entry = inside(folder, basename(path));
      const found = await tolerate(lstat(entry), 'ENOENT');
      if (!found || found.isDirectory()) {
        return found ? { type: 'directory', ...ownershipOf(found) } : ABSENT;
      }
      if (found.isSymbolicLink()) {
        return { type: 'link', target: await readlink(entry) };
      }
      if (!found.isFile()) {
        throw new Failure(`${path} is a device, pipe or socket`);
      }
      return using(
        await open(entry, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK),
        async (file) => {
          const stats = await file.stat();
          if (stats.size > LARGEST_FILE) {
            throw new Failure(
              `${path} is larger than ${LARGEST_FILE / MiB} MiB, the most that holdfast keeps a copy of`,
            );
          }
          return { type: 'file', base64: (await file.readFile()).toString('base64'), ...ownershipOf(stats) };
        },
      );
    });
  }

  /** Makes the path what the snapshot says, durably. Safe to repeat. A folder that is not empty is left standing. */
  async put(path: string, wanted: Snapshot): Promise<void> {
    const folder = await this.#openParent(path);
    if (!folder) {
      if (wanted.type === 'absent') {
        return;
      }
      throw new Failure(`cannot write ${path}: there is no folder ${dirname(path)}`);
    }
    await using(folder, async () => {
      const entry = inside(folder, basename(path));
      // A fixed name, so that the next attempt clears what a killed one left.
      const temporary = inside(folder, `.${basename(path)}${TEMPORARY_SUFFIX}`);
      await tolerate(unlink(temporary), 'ENOENT');
      const found = await tolerate(lstat(entry), 'ENOENT');
      if (found?.isDirectory() && wanted.type !== 'directory') {
        await tolerate(rmdir(entry), 'ENOTEMPTY', 'EBUSY');
      } else if (found && !found.isDirectory() && (wanted.type === 'absent' || wanted.type === 'directory')) {
        await unlink(entry);
      }
      if (wanted.type === 'link') {
        await symlink(wanted.target, temporary);
        await rename(temporary, entry);
      } else if (wanted.type === 'file') {
        await using(await open(temporary, 'wx', 0o600), async (file) => {
          await file.writeFile(Buffer.from(wanted.base64, 'base64'));
          await setOwnership(file, wanted);
        });
        await rename(temporary, entry);
      } else if (wanted.type === 'directory') {
        await tolerate(mkdir(entry, 0o700), 'EEXIST');
        await using(await open(entry, FOLDER), (made) => setOwnership(made, wanted));
      }
      await folder.sync();
    }).catch((cause: Error) => {
      throw new Failure(`cannot write ${path}: ${cause.message.replace(/, \w+ '.*/, '')}`, { cause });
    });
  }

  /** Undefined if the folder does not exist. */
  async #openParent(path: string): Promise<FileHandle | undefined> {
    let rest = dirname(path).split('/').filter(Boolean);
    let here = '/';
    let folder = await open(this.root, constants.O_RDONLY | constants.O_DIRECTORY);
    const enter = async (next: string, flags: number): Promise<void> => {
      const left = folder;
      folder = await open(next, flags);
      await left.close();
    };
    try {
      for (let links = 0; rest.length > 0; ) {
        const [name = '', ...after] = rest;
        const found = await tolerate(lstat(inside(folder, name)), 'ENOENT');
        if (found?.isSymbolicLink()) {
          if (!isTrusted(found, await folder.stat()) || ++links > MOST_LINKS) {
            const why = links > MOST_LINKS ? 'that goes round in a circle' : 'that a user could have planted';
            throw new Failure(`${path} leads through ${join(here, name)}, a link ${why}`);
          }
          const target = await readlink(inside(folder, name));
          rest = [
            ...join(target.startsWith('/') ? '/' : here, target)
              .split('/')
              .filter(Boolean),
            ...after,
          ];
          here = '/';
          await enter(this.root, constants.O_RDONLY | constants.O_DIRECTORY);
        } else if (found?.isDirectory()) {
          await enter(inside(folder, name), FOLDER);
          [here, rest] = [join(here, name), after];
        } else {
          await folder.close();
          return undefined;
        }
      }
      const real = join(here, basename(path));
      const reason = whyReserved(real);
      if (reason) {
        throw new Failure(`${path} leads to ${real}, which ${reason}`);
      }
      return folder;
    } catch (error) {
      await folder.close();
      throw error;
    }
  }
}

async function setOwnership(file: FileHandle, wanted: { mode: number; uid: number; gid: number }): Promise<void> {
  // In this order, because chown clears the set-user-ID bit.
  await file.chown(wanted.uid, wanted.gid);
  await file.chmod(wanted.mode);
  await file.sync();
}
