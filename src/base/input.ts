import { createReadStream } from 'node:fs';
import { BadInput, fileReasonOf } from './errors.ts';
import { decodeText } from './text.ts';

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

/** What to call a user's file in a message. */
export function inputName(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** Reads a text file that a user named, or standard input for "-". */
export async function readInput(path: string, limit: number = MiB): Promise<string> {
  const name = inputName(path);
  try {
    return decodeText(await readLimited(path === '-' ? process.stdin : createReadStream(path), limit, name), name);
  } catch (cause) {
    if (cause instanceof BadInput) {
      throw cause;
    }
    throw new BadInput(`cannot read ${name}: ${fileReasonOf(cause)}`, { cause });
  }
}
