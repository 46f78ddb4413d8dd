import { open } from 'node:fs/promises';
import { constants, gunzipSync } from 'node:zlib';
import type { OutputKind } from '../../base/output-file.ts';
import { BUNDLE_PREFIX } from './bundle-layout.ts';

async function headOf(path: string): Promise<Buffer> {
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(1024)).finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}

export const PAGE: OutputKind = {
  what: 'a page that holdfast explain wrote',
  isOwn: async (path) => /^<!doctype html>.*<title>Holdfast diagnosis<\/title>/s.test(`${await headOf(path)}`),
};

export const BUNDLE: OutputKind = {
  what: 'a holdfast bundle',
  async isOwn(path) {
    const head = await headOf(path);
    try {
      // A tar begins with the name of its first file.
      return `${gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH })}`.startsWith(BUNDLE_PREFIX);
    } catch {
      return false;
    }
  },
};
