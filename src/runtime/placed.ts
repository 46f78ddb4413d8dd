import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { tolerate } from '../base/errors.ts';
import { writeDurably } from '../base/files.ts';
import { paths } from '../model/paths.ts';
import { type Stored, storedFile } from './stored.ts';

export const placedFile: Stored<{ files: Record<string, string> }> = storedFile(
  `${paths.state}/placed.json`,
  z.object({ files: z.record(z.string(), z.string()) }),
);

/** Writes a file into a folder that others use too, and notes it so that reset can tell it from theirs. */
export async function placeFile(path: string, content: string | Uint8Array, mode: number): Promise<void> {
  await placedFile.write({ files: { ...(await placedFile.read())?.files, [path]: digestOf(content) } });
  await writeDurably(path, content, mode);
}

/** The placed files that nobody has changed or removed since. */
export async function listPlacedFiles(): Promise<string[]> {
  const unchanged: string[] = [];
  for (const [path, digest] of Object.entries((await placedFile.read())?.files ?? {})) {
    const content = await tolerate(readFile(path), 'ENOENT');
    if (content && digestOf(content) === digest) {
      unchanged.push(path);
    }
  }
  return unchanged;
}

function digestOf(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}
