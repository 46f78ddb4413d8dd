import { randomBytes } from 'node:crypto';
import { lstat, mkdir, open, readdir, readFile, readlink, rename, rm, stat, symlink } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { codeOf, Failure, fileReasonOf, tolerate } from './errors.ts';

export async function exists(path: string): Promise<boolean> {
  return (await tolerate(lstat(path), 'ENOENT', 'ENOTDIR')) !== undefined;
}

/** The kernel's own files answer ESRCH or ENODEV when their process or cgroup ends during the read. */
export function readIfExists(path: string): Promise<string | undefined> {
  const ended = /^\/(proc|sys)\//.test(path) ? ['ESRCH', 'ENODEV'] : [];
  return tolerate(readFile(path, 'utf8'), 'ENOENT', 'ENOTDIR', ...ended);
}

/** The names in a folder, sorted; none if it does not exist. */
export async function listFolder(path: string): Promise<string[]> {
  return ((await tolerate(readdir(path), 'ENOENT', 'ENOTDIR', 'ESRCH')) ?? []).sort();
}

export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  try {
    await folder.sync();
  } finally {
    await folder.close();
  }
}

/** Makes a folder and its parents so that they survive a power cut. */
export async function makeFolder(path: string, mode = 0o755): Promise<void> {
  const whole = resolve(path);
  const first = await mkdir(whole, { recursive: true, mode });
  for (let made = whole; first !== undefined && made.length >= first.length; made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

/** Names the file that was meant, where the system names a temporary one. `code` is the system's, such as ENOSPC. */
export class CannotWrite extends Failure {
  readonly code: string | undefined;

  constructor(path: string, cause: unknown) {
    const code = codeOf(cause);
    super(`cannot write ${path}: ${code === 'ENOENT' ? 'no file can be made there' : fileReasonOf(cause)}`, { cause });
    this.code = code;
  }
}

/** Ends the name of a file that `writeDurably` had not yet moved into place when it was killed. */
export const TEMPORARY_SUFFIX = '.holdfast-tmp';

/**
 * The one way to write a file: after a kill or a power cut it holds the old content or the new, never a mix.
 * Returns whether anything changed. The default mode keeps the file to its owner.
 */
export async function writeDurably(path: string, content: string | Uint8Array, mode = 0o600): Promise<boolean> {
  try {
    return await replaceFile(path, typeof content === 'string' ? Buffer.from(content) : content, mode);
  } catch (cause) {
    throw new CannotWrite(path, cause);
  }
}

async function replaceFile(path: string, bytes: Uint8Array, mode: number): Promise<boolean> {
  const before = await tolerate(stat(path), 'ENOENT');
  if (before?.size === bytes.length && (before.mode & 0o7777) === mode && (await readFile(path)).equals(bytes)) {
    return false;
  }
  const folder = dirname(path);
  await makeFolder(folder);
  const temporary = temporaryBeside(path);
  const file = await open(temporary, 'wx', mode);
  try {
    await file.writeFile(bytes);
    await file.chmod(mode);
    await file.sync();
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  } finally {
    await file.close();
  }
  await syncFolder(folder);
  return true;
}

/** Removes one file so that it stays removed after a power cut. */
export async function removeDurably(path: string): Promise<void> {
  await rm(path, { force: true });
  await tolerate(syncFolder(dirname(path)), 'ENOENT');
}

/** Points a symbolic link at a target in one step. Returns whether anything changed. */
export async function linkDurably(path: string, target: string): Promise<boolean> {
  if ((await tolerate(readlink(path), 'ENOENT')) === target) {
    return false;
  }
  await makeFolder(dirname(path));
  const temporary = temporaryBeside(path);
  await symlink(target, temporary);
  await rename(temporary, path);
  await syncFolder(dirname(path));
  return true;
}

export function temporaryBeside(path: string): string {
  return join(dirname(path), `.${basename(path)}.${randomBytes(4).toString('hex')}${TEMPORARY_SUFFIX}`);
}

/** Whether a path is the folder or lies below it. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}
