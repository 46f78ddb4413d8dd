import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { Failure, messageOf, succeeds } from '../../../base/errors.ts';
import { sha256OfFile } from '../../components/checksum.ts';
import type { Made } from '../ledger.ts';
import { expired, factsOf } from '../retention.ts';
import type { Bucket } from './bucket.ts';

/** Uploads an archive under its own name, and returns only if the store gives the same bytes back. */
export async function ship(bucket: Bucket, file: string, isDoubtful: boolean): Promise<void> {
  const name = basename(file);
  const [own, expected] = [factsOf(name), await sha256OfFile(file)];
  // Not every key may list uploads, and a backup matters more than the room.
  await succeeds(
    bucket.dropUnfinished((other) => {
      const facts = factsOf(other);
      return facts !== undefined && facts.server === own?.server && facts.clusterId === own.clusterId;
    }),
  );
  await bucket.write(name, file, isDoubtful);
  const hash = createHash('sha256');
  for await (const chunk of bucket.read(name)) {
    hash.update(chunk);
  }
  if (hash.digest('hex') !== expected) {
    const fate = (await succeeds(bucket.remove(name))) ? 'so it was removed' : 'and it could not be removed';
    throw new Failure(`${bucket.addressOf(name)} did not read back as it was written, ${fate}`);
  }
}

export interface Pruned {
  readonly kept: Made[];
  readonly removed: Made[];
  readonly failure?: string;
}

/**
 * Removes what a backup that was just shipped pushes out. Only what is in `earlier` can go, and only while it has the
 * size that it was written with. One that is gone or changed does not count as kept.
 */
export async function prune(bucket: Bucket, earlier: readonly Made[], newest: Made, keep: number): Promise<Pruned> {
  let kept = [...earlier.filter(({ file }) => file !== newest.file), newest];
  const removed: Made[] = [];
  try {
    const sizes = new Map((await bucket.list()).map(({ name, bytes }) => [bucket.addressOf(name), bytes]));
    kept = kept.filter((entry) => entry === newest || sizes.get(entry.file) === entry.bytes);
    for (const old of expired(kept, keep)) {
      await bucket.remove(basename(old.file));
      kept = kept.filter((entry) => entry !== old);
      removed.push(old);
    }
    return { kept, removed };
  } catch (error) {
    return { kept, removed, failure: messageOf(error) };
  }
}
