// The files that a command names are this machine's. They are sent with it, and a node can ask for no other.
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { BadInput, Failure } from '../../../base/errors.ts';
import { inputName, MiB, readInputBytes } from '../../../base/input.ts';
import { destinationOf, type OutputKind, writeOutput } from '../../../base/output-file.ts';
import { readRelease } from '../../../runtime/release.ts';
import { type Flag, flagsOf, type Invocation, spell } from '../invocation.ts';
import { copyName, type Order } from '../messages.ts';
import { holds, type Offer } from '../offered.ts';

const FILES_LIMIT = 16 * MiB;
const MOST_FILES = 500;

export async function orderFor(offer: Offer, invocation: Invocation): Promise<Order> {
  const files: Order['files'] = [];
  const copies = new Map<Flag, string[]>();
  let size = 0;
  for (const flag of flagsOf(invocation)) {
    for (const path of (await offer.inputs?.[flag.option.long ?? '']?.(flag.value ?? '')) ?? []) {
      const bytes = await readInputBytes(path, FILES_LIMIT);
      size += bytes.length;
      if (size > FILES_LIMIT || files.length === MOST_FILES) {
        throw new BadInput(`one command can take at most ${MOST_FILES} files, of ${FILES_LIMIT / MiB} MiB in all`);
      }
      copies.set(flag, [...(copies.get(flag) ?? []), copyName(files.length)]);
      files.push({ name: inputName(path), data: bytes.toString('base64') });
    }
  }
  const words = spell(invocation, (flag) => copies.get(flag) ?? [flag.option.long === '--output' ? '-' : flag.value]);
  const release = holds(offer.sendsRelease, invocation.options) ? (await readRelease()).files : undefined;
  return {
    kind: 'order',
    words,
    files,
    // Not such as .DS_Store, which no node would pass on.
    release: release
      ?.filter(({ name }) => !name.startsWith('.'))
      .map(({ name, bytes }) => ({ name, data: bytes.toString('base64') })),
    colour: process.stdout.isTTY && process.stdout.hasColors(),
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
}

export interface Download {
  readonly content: PassThrough;
  /** Gives the path, once `content` has ended and is on the disk. */
  readonly saved: Promise<string>;
}

/** Judges --output before any work is done. Gives the function that starts to write there, and does so only once. */
export async function outputFor(kind: OutputKind, given: string, json: boolean): Promise<(name: string) => Download> {
  const isFolder = given !== '-' && (await stat(given).catch(() => undefined))?.isDirectory();
  const named = isFolder ? undefined : await destinationOf(given, kind);
  if (named?.kind === 'stdout' && (json || process.stdout.isTTY)) {
    throw new BadInput('the archive needs standard output to itself', {
      fix: 'Redirect it to a file, without --json.',
    });
  }
  let used = false;
  return (name) => {
    if (used) {
      throw new Failure('the node sent a second file');
    }
    used = true;
    const content = new PassThrough().on('error', () => {});
    const save = async (): Promise<string> => {
      const path = named ? given : join(given, name);
      // The node chose this name, so it may replace nothing, and pass for nothing but an archive.
      if (!named && !/\.tar\.gz(\.enc)?$/.test(name)) {
        throw new Failure(`the node sent a file named ${name}, which is not ${kind.what}`);
      }
      await writeOutput(named ?? (await destinationOf(path, { what: 'empty', isOwn: async () => false })), content);
      return named?.kind === 'stdout' ? '-' : path;
    };
    return { content, saved: save() };
  };
}
