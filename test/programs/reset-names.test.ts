// Reset deletes by a list of names. A file that is not on it would outlive the reset, and meet the next cluster.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isWithin } from '../../src/base/files.ts';
import { FOLDERS, PLACES } from '../../src/features/reset/places.ts';
import { packageRoot } from '../../src/lab/layout.ts';
import { paths } from '../../src/model/paths.ts';
import { AUTHORITY_NAMES, type LeafName, pkiFiles } from '../../src/runtime/pki/files.ts';

async function textsIn(folder: string, wanted: RegExp): Promise<string[]> {
  const root = join(packageRoot(), folder);
  const names = (await readdir(root, { recursive: true })).filter((name) => wanted.test(name));
  return Promise.all(names.map((name) => readFile(join(root, name), 'utf8')));
}

function isCovered(path: string): boolean {
  const isEntry = PLACES.some(
    ({ folder, ours }) =>
      path !== folder && isWithin(path, folder) && ours.test(path.slice(folder.length + 1).split('/')[0] ?? ''),
  );
  return isEntry || FOLDERS.includes(path);
}

test("reset knows every stored file, and every other name in the state folder that holdfast's source has", async () => {
  const samples = await textsIn('test/programs/promises/fixtures/format-1', /^(files|added\/.*)\.json$/);
  const source = (await textsIn('src', /(?<!\.test)\.ts$/)).join('\n');
  const [leaves = ''] = /type LeafName =[^;]+/.exec(source) ?? [];
  const named = [...source.matchAll(/paths\.(state|pki)(?:\}\/|, ')([\w./-]+)[`']/g)];
  const made = [
    ...samples.flatMap((text) => Object.keys(JSON.parse(text))),
    ...Object.values(paths),
    ...named.map(([, folder, name]) => `${paths[folder as 'state' | 'pki']}/${name}`),
    ...[...leaves.matchAll(/'(.+)'/g)].map(([, name]) => pkiFiles.leaf(name as LeafName)),
    ...AUTHORITY_NAMES.flatMap((name) => [pkiFiles.authority(name), pkiFiles.authorityKey(name)]),
  ].filter((path) => isWithin(path, paths.state) && !path.includes('/set-aside/'));

  expect(made).toEqual(expect.arrayContaining([`${paths.state}/backup.lock`, pkiFiles.leaf('daemon')]));
  expect(
    made.filter((path) => !isCovered(path)),
    'add these to src/features/reset/state-names.ts',
  ).toEqual([]);
});

test.each([
  'storage',
  'node.json.bak',
  'backups/a',
  'set-aside/a',
  'etcd/before-epoch-2',
  'pki/oidc-ca.crt',
  'bin/helm',
])('%s is not taken for one of them', (name) => expect(isCovered(`${paths.state}/${name}`)).toBe(false));
