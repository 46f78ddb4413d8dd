import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import { MiB } from '../../base/input.ts';

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  // One buffer for the whole file, where a stream would leave one behind for every read.
  const buffer = Buffer.alloc(MiB);
  const file = await open(path, 'r');
  try {
    for (;;) {
      const { bytesRead } = await file.read(buffer);
      if (bytesRead === 0) {
        return hash.digest('hex');
      }
      hash.update(buffer.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
}

/**
 * The checksum of a file in a published list. Kubernetes publishes the bare digest; the others publish the output of
 * sha256sum, some with a folder before the name, and runc wraps its list in a PGP signature.
 */
export function checksumFor(list: string, fileName: string): string | undefined {
  const bare = /^[0-9a-f]{64}$/i.exec(list.trim());
  if (bare) {
    return bare[0].toLowerCase();
  }
  for (const [, digest = '', path = ''] of list.matchAll(/^([0-9a-f]{64})[ \t]+\*?(\S+)[ \t\r]*$/gim)) {
    if (path.split('/').at(-1) === fileName) {
      return digest.toLowerCase();
    }
  }
  return undefined;
}
