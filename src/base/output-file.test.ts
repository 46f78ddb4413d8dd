import { lstat, mkdtemp, readFile, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { destinationOf, writeOutput } from './output-file.ts';

const folder = await mkdtemp(join(tmpdir(), 'holdfast-output-'));
afterAll(() => rm(folder, { recursive: true }));
const kind = { what: 'a report', isOwn: async (path: string) => (await readFile(path, 'utf8')).startsWith('report') };
const write = async (path: string, text: string) => writeOutput(await destinationOf(path, kind), text);

test('an earlier output or an empty file is replaced, for its owner alone, and any other is refused', async () => {
  const path = join(folder, 'out');
  await writeFile(path, '', { mode: 0o644 });
  await write(path, 'report 1');
  await write(path, 'notes');
  await expect(write(path, 'report 2')).rejects.toThrow('exists, and is not a report');
  expect(await readFile(path, 'utf8')).toBe('notes');
  expect((await stat(path)).mode & 0o777).toBe(0o600);
});

test('a link stays a link, and a device a device', async () => {
  const [link, target, sink] = [join(folder, 'link'), join(folder, 'target'), join(folder, 'sink')];
  await symlink(target, link);
  await expect(write(link, 'report')).rejects.toThrow('leads nowhere');
  await writeFile(target, 'report 1');
  await write(link, 'report 2');
  expect((await lstat(link)).isSymbolicLink()).toBe(true);
  expect(await readFile(target, 'utf8')).toBe('report 2');
  await symlink('/dev/zero', sink);
  expect(await destinationOf(sink, kind)).toEqual({ kind: 'device', path: sink });
});

test.each([
  ['new/', 'there is no folder'],
  ['new/file', 'there is no folder'],
  ['.', 'it is a folder'],
])('%s is refused', async (name, reason) => {
  await expect(write(`${folder}/${name}`, 'report')).rejects.toThrow(reason);
});
