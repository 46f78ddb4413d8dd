import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withScratchFolder } from '../../src/base/scratch.ts';
import { openBucket } from '../../src/features/backups/s3/bucket.ts';
import { ship } from '../../src/features/backups/s3/ship.ts';
import { s3Schema } from '../../src/model/config/backup.ts';
import { CREDENTIALS, startSeaweed } from '../support/seaweed.ts';

// SeaweedFS takes 13 s over each refusal, which is too long for CI.
test('a store that has run out of volumes is said to be full, and keeps no object', () =>
  withScratchFolder(join(tmpdir(), 'holdfast-s3-'), async (folder) => {
    const [credentialsFile, file] = [join(folder, 'credentials'), join(folder, 'archive')];
    await writeFile(credentialsFile, CREDENTIALS);
    await writeFile(file, Buffer.alloc(100_000));
    const { endpoint, s3, stop } = await startSeaweed(join(folder, 'store'), 1);
    try {
      await s3.createBucket({ Bucket: 'roomless' });
      const settings = s3Schema.parse({ address: 's3://roomless', endpoint, credentialsFile });
      const bucket = await openBucket(settings, { http: endpoint, noProxy: ['*'] });
      await expect(ship(bucket, file, false)).rejects.toMatchObject({ fix: 'See whether the store is full.' });
      expect(await bucket.list()).toEqual([]);
    } finally {
      await stop();
    }
  }));
