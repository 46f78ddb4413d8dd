import { readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeDurably } from './files.ts';
import { withLock } from './lock.ts';
import { withScratchFolder } from './scratch.ts';

const prefix = join(tmpdir(), 'holdfast-files-');

test('a file is written under a new folder with a relative name of one letter', { timeout: 5000 }, async () => {
  const before = process.cwd();
  await withScratchFolder(prefix, async (folder) => {
    process.chdir(folder);
    await writeDurably('a/b/page.html', 'text').finally(() => process.chdir(before));
    expect(await readFile(join(folder, 'a/b/page.html'), 'utf8')).toBe('text');
  });
});

test('a lock keeps a second holder out until the first is done', async () => {
  await withScratchFolder(prefix, async (folder) => {
    const hold = (work: () => Promise<string>): Promise<string> => withLock(folder, { what: 'a backup' }, work);
    await expect(hold(() => hold(async () => 'inner'))).rejects.toThrow('a backup is under way');
    expect(await hold(async () => 'again')).toBe('again');
  });
});

test('a failed write names the file that was meant, and keeps the code', async () => {
  await withScratchFolder(prefix, async (folder) => {
    await writeDurably(join(folder, 'plain'), '');
    const path = join(folder, 'plain/below');
    await expect(writeDurably(path, 'text')).rejects.toMatchObject({
      message: `cannot write ${path}: not a directory`,
      code: 'ENOTDIR',
    });
  });
});
