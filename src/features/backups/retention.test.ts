import { mkdir, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withScratchFolder } from '../../base/scratch.ts';
import type { Made } from './ledger.ts';
import { backupName, expired, listBackups, stillThere } from './retention.ts';

const takenAt = '2026-01-02T03:04:05.678Z';
const made = (file: string, more: Partial<Made> = {}): Made => ({
  file,
  kind: 'scheduled',
  takenAt,
  bytes: 1,
  ...more,
});

test('a backup pushes out only the oldest of its own kind and folder', () => {
  const all = [made('/a/up', { kind: 'upgrade' }), made('/b/1'), made('/a/1'), made('/a/2'), made('/a/3')];
  expect(expired(all, 2)).toEqual([made('/a/1')]);
  expect(expired(all, 0)).toEqual([]);
});

test('no run of doubtful backups costs a sound one, or grows without bound', () => {
  const holds = fc.property(fc.array(fc.boolean(), { maxLength: 40 }), fc.integer({ min: 1, max: 4 }), (run, keep) => {
    const all = run.map((doubtful, index) => made(`/a/${index}`, { doubt: doubtful ? 'no leader' : undefined }));
    let kept: Made[] = [];
    for (const next of all) {
      const old = expired([...kept, next], keep);
      kept = [...kept, next].filter((entry) => !old.includes(entry));
      expect(kept).toContain(next);
    }
    const sound = (list: Made[]): Made[] => list.filter(({ doubt }) => !doubt);
    expect(sound(kept)).toEqual(sound(all).slice(-keep));
    expect(kept.length).toBeLessThanOrEqual(2 * keep);
  });
  fc.assert(holds, { seed: 15 });
});

test("a name tells its cluster, and a file that is gone or was replaced is not holdfast's", async () => {
  await withScratchFolder(join(tmpdir(), 'holdfast-retention-'), async (folder) => {
    const facts = {
      kind: 'scheduled',
      server: 'a-1',
      takenAt,
      encrypted: true,
      clusterId: '0123456789abcdef',
    } as const;
    const [own, earlier] = [backupName(facts), 'manual-a-2025-01-02T030405.678Z.tar.gz'];
    await writeFile(join(folder, own), '1');
    await writeFile(join(folder, earlier), 'other');
    await mkdir(join(folder, 'notes'));
    expect(await listBackups(folder)).toMatchObject([{ name: earlier, clusterId: undefined }, facts]);
    const listed = [own, earlier, 'notes', 'gone'].map((name) => made(join(folder, name)));
    expect(await stillThere(listed)).toEqual(listed.slice(0, 1));
  });
});
