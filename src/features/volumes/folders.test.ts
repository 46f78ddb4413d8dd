import { chmod, mkdir, mkdtemp, readFile, realpath, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { exists } from '../../base/files.ts';
import type { Mount } from '../../base/proc.ts';
import { declaredOver } from './disks.ts';
import { bringBack, condemn, erase, listCondemned, listFolders, makeVolume, setAside } from './folders.ts';
import type { Folder } from './routes.ts';

const identity = { name: 'pvc-6f1c2a9e-52b7-4c1d-9d0e-3a8b7c6d5e4f', namespace: 'shop', claim: 'data-db-0' };
const UNTIL = Date.UTC(2030, 1, 3, 4, 5, 6);

let root = '';
beforeEach(async () => {
  root = await realpath(await mkdtemp(join(tmpdir(), 'holdfast-volumes-')));
});
afterEach(() => rm(root, { recursive: true }));

const only = async (): Promise<Folder> => (await listFolders([root]))[0] ?? expect.fail('no folder is listed');
const modeOf = async (path: string): Promise<number> => (await stat(path)).mode & 0o777;

test("any user of a pod may write, the host's users cannot look, and a repeat changes nothing", async () => {
  const path = await makeVolume(root, identity);
  expect([await modeOf(dirname(path)), await modeOf(path)]).toEqual([0o700, 0o777]);
  await chmod(path, 0o750);
  expect(await makeVolume(root, identity)).toBe(path);
  expect(await modeOf(path)).toBe(0o750);
});

test('a volume whose making was cut short is finished', async () => {
  const path = await makeVolume(root, identity);
  await rm(path, { recursive: true });
  await mkdir(join(path, '../draft'), { mode: 0o700 });
  expect(await modeOf(await makeVolume(root, identity))).toBe(0o777);
});

test.each([identity, { ...identity, namespace: 'n'.repeat(63), claim: 'c'.repeat(253) }])(
  'data that is set aside comes back to the same path (%#)',
  async (each) => {
    const path = await makeVolume(root, each);
    await writeFile(join(path, 'file'), 'kept');
    await setAside(await only(), UNTIL);
    expect(await only()).toMatchObject({ name: each.name, namespace: each.namespace, until: UNTIL });
    expect(await exists(path)).toBe(false);
    expect(await bringBack(await only())).toBe(path);
    expect(await readFile(join(path, 'file'), 'utf8')).toBe('kept');
  },
);

test('deleting follows no link, and what it has begun is never listed again', async () => {
  await mkdir(join(root, 'outside'));
  await writeFile(join(root, 'outside/file'), '');
  await symlink(join(root, 'outside'), join(await makeVolume(root, identity), 'link'));
  await symlink(join(root, 'outside'), join(root, `${identity.name}_shop_link`));
  await setAside(await only(), UNTIL);
  const condemned = await condemn(await only(), []);
  expect([await listFolders([root]), await listCondemned(root)]).toEqual([[], [condemned]]);
  await erase(condemned, []);
  expect([await exists(condemned), await exists(join(root, 'outside/file'))]).toEqual([false, true]);
});

test('data stays whole while a mount is inside it, or shows it elsewhere', async () => {
  await makeVolume(root, identity);
  await setAside(await only(), UNTIL);
  const folder = await only();
  const mount = (path: string, from: string): Mount => ({ path, root: from, type: 'ext4', source: '', options: [] });
  await expect(condemn(folder, [mount(`${folder.path}/disk`, '/')])).rejects.toThrow('in use');
  await expect(condemn(folder, [mount('/pod', `/deleted/${basename(dirname(folder.path))}/data`)])).rejects.toThrow(
    'in use',
  );
  expect(await only()).toEqual(folder);
});

test('fstab names the disks that a folder lies on', () => {
  const fstab = [
    'UUID=1 / ext4 defaults 0 1',
    '#/dev/sdc /mnt ext4 defaults',
    '# /mnt is spare',
    '/swap none swap sw',
    '/dev/sdd /mnt/my ext4 defaults',
    '  /dev/sdb\t/mnt/my\\040disk/\text4 nofail 0 2',
  ].join('\n');
  expect(declaredOver('/mnt/my disk/volumes', fstab)).toEqual(['/mnt/my disk']);
});
