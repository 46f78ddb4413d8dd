import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withScratchFolder } from '../../base/scratch.ts';
import { listManifests } from './folder.ts';
import { objectsIn, readManifests } from './read.ts';
import { sortAbsent } from './sync.ts';

const TEXT = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\ndata:\n  drink: café\n';

test.each(['latin1', 'utf16le'] as const)('an object that moves into a file in %s is not pruned', (encoding) =>
  withScratchFolder(join(tmpdir(), 'holdfast-manifests-'), async (folder) => {
    const claims = objectsIn(TEXT, 'old.yaml', { name: 'old.yaml', changedAt: 0 }).map(({ claim }) => claim);
    await writeFile(join(folder, 'new.yaml'), TEXT, encoding);
    const content = await readManifests(folder, await listManifests(folder));
    expect(content.broken).toMatchObject([{ problem: expect.stringContaining('new.yaml has bytes that are not') }]);
    expect(sortAbsent(claims, content)).toMatchObject({ held: [{ name: 'web' }], leaving: [] });
  }),
);
