import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { constants, gunzipSync } from 'node:zlib';

/** Enough of a file to tell its kind. */
export function headOf(path: string): Promise<Buffer> {
  return buffer(createReadStream(path, { end: 4095 }));
}

/** Whether the name of a gzipped tar's first file begins so. End `start` with "\0" to mean the whole name. */
export function tarStartsWith(head: Buffer, start: string): boolean {
  try {
    return gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }).indexOf(start) === 0;
  } catch {
    return false;
  }
}
