import { createReadStream } from 'node:fs';
import { BadInput, fileReasonOf } from './errors.ts';

export const MiB: number = 1024 * 1024;

export class TooLarge extends BadInput {}

/** Collects a stream, and refuses it as soon as it passes the limit. */
export async function readLimited(stream: AsyncIterable<Uint8Array>, limit: number, name: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) {
      const shown = limit >= MiB ? `${limit / MiB} MiB` : `${limit / 1024} KiB`;
      throw new TooLarge(`${name} is larger than the limit of ${shown}`);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

let copies: ReadonlyMap<string, string> = new Map();

/** Says that files are copies of the user's, and what the user calls each. */
export function nameCopies(names: Readonly<Record<string, string>>): void {
  copies = new Map(Object.entries(names));
}

/** What to call a user's file in a message. */
export function inputName(path: string): string {
  return path === '-' ? 'standard input' : (copies.get(path) ?? path);
}

/** The text of a user's file, with "\n" at each line's end. */
export async function textOf(bytes: Uint8Array, name: string): Promise<string> {
  // Most importers of this file want only its limits.
  const { decoderFor } = await import('./decode.ts');
  const decoder = decoderFor(bytes, { fatal: true });
  const fix = 'Check the path, or save the file as UTF-8.';
  let text: string;
  try {
    text = decoder.decode(bytes);
  } catch (cause) {
    throw new BadInput(`${name} has bytes that are not valid ${decoder.encoding.toUpperCase()}`, { cause, fix });
  }
  if (text.includes('\0')) {
    throw new BadInput(`${name} has zero bytes: it is not a text file, or is UTF-16 without a byte order mark`, {
      fix,
    });
  }
  return text.replace(/\r+\n?/g, '\n');
}

/** Reads a file that a user named, or standard input for "-". */
export async function readInputBytes(path: string, limit: number): Promise<Buffer> {
  const name = inputName(path);
  try {
    return await readLimited(path === '-' ? process.stdin : createReadStream(path), limit, name);
  } catch (cause) {
    if (cause instanceof BadInput) {
      throw cause;
    }
    throw new BadInput(`cannot read ${name}: ${fileReasonOf(cause)}`, { cause });
  }
}

/** Reads a text file that a user named, or standard input for "-". */
export async function readInput(path: string, limit: number = MiB): Promise<string> {
  return textOf(await readInputBytes(path, limit), inputName(path));
}
