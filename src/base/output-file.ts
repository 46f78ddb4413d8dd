import { createWriteStream, fstatSync } from 'node:fs';
import { realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { BadInput, tolerate } from './errors.ts';
import { CannotWrite, exists, syncFolder, temporaryBeside } from './files.ts';

/** Where a command's output goes. Only a `file` is ever replaced; a `device`, such as a pipe, is written into. */
export interface Destination {
  readonly kind: 'stdout' | 'device' | 'file';
  readonly path: string;
}

export interface OutputKind {
  /** Such as "a backup". */
  readonly what: string;
  /** Whether an existing file is an earlier output of this kind, which a new one may replace. */
  isOwn(path: string): Promise<boolean>;
}

/** Judges a path that a user named, before any work is done. It refuses to replace what holdfast did not make. */
export async function destinationOf(given: string, { what, isOwn }: OutputKind): Promise<Destination> {
  const path = resolve(given);
  const found = given === '-' ? undefined : await tolerate(stat(path), 'ENOENT', 'ENOTDIR', 'ELOOP');
  const stdout = fstatSync(1);
  if (given === '-' || (found?.dev === stdout.dev && found.ino === stdout.ino)) {
    return { kind: 'stdout', path: '-' };
  }
  if (!found) {
    const folder = given.endsWith('/') ? path : dirname(path);
    if (!(await tolerate(stat(folder), 'ENOENT', 'ENOTDIR', 'ELOOP'))?.isDirectory()) {
      throw new BadInput(`cannot write ${given}: there is no folder ${folder}`, { fix: 'Make or mount it first.' });
    }
    if (await exists(path)) {
      throw new BadInput(`cannot write ${given}: it is a link that leads nowhere`);
    }
    return { kind: 'file', path };
  }
  if (found.isFIFO() || found.isCharacterDevice()) {
    return { kind: 'device', path };
  }
  if (!found.isFile()) {
    throw new BadInput(`cannot write ${given}: it is ${found.isDirectory() ? 'a folder' : 'not a file'}`);
  }
  if (found.size > 0 && !(await isOwn(path))) {
    throw new BadInput(`${given} exists, and is not ${what}`, { fix: 'Choose another name, or remove it yourself.' });
  }
  return { kind: 'file', path: await realpath(path) };
}

/** A file holds the old content or the new after a kill or a power cut, and is its owner's alone by default. */
export async function writeOutput(
  { kind, path }: Destination,
  content: string | Uint8Array | Readable,
  mode = 0o600,
): Promise<void> {
  const source = content instanceof Readable ? content : Readable.from([content]);
  if (kind === 'stdout') {
    await pipeline(source, process.stdout, { end: false });
    return;
  }
  const temporary = temporaryBeside(path);
  try {
    if (kind === 'device') {
      await pipeline(source, createWriteStream(path));
      return;
    }
    await pipeline(source, createWriteStream(temporary, { flags: 'wx', mode, flush: true }));
    await rename(temporary, path);
    await syncFolder(dirname(path));
  } catch (cause) {
    await rm(temporary, { force: true });
    throw new CannotWrite(path, cause);
  }
}
