import { chmod, lstat, mkdtemp, readFile, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { exists } from '../../base/files.ts';
import { type HostsFile, removeHostsBlock, withBlock, writeHostsBlock } from './hosts.ts';
import { buildZone, type NamedNode } from './zone.ts';

const origin = 'internal.test.k8s.local';
const one: NamedNode = { name: 'one', role: 'server', address: '10.0.0.1' };
const two: NamedNode = { name: 'two', role: 'server', address: '10.0.0.2' };
const zone = buildZone(origin, [one, two], ['two']);
let folder: string;
let file: HostsFile;

beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), 'hosts-'));
  file = { path: join(folder, 'hosts'), rescuePath: join(folder, 'rescue') };
});
afterEach(() => rm(folder, { recursive: true }));

test("the API's name gives the live servers, or all when none is known to be live", () => {
  expect(zone.records.get(`api.${origin}`)).toEqual(['10.0.0.2']);
  expect(buildZone(origin, [one, two], []).records.get(`api.${origin}`)).toEqual(['10.0.0.1', '10.0.0.2']);
});

test("a worker takes neither a server's name nor the API's, and odd text makes no record", () => {
  const workers = [
    { name: 'one', address: '10.0.0.9' },
    { name: 'api', address: '10.0.0.9' },
    { name: 'x localhost\n', address: '10.0.0.9' },
    { name: 'y', address: '10.0.0.9 localhost' },
  ].map((node): NamedNode => ({ ...node, role: 'worker' }));
  expect(buildZone(origin, [...workers, one], ['one', 'api'])).toEqual(buildZone(origin, [one], []));
});

test('writing is repeatable, and removing gives back the other lines exactly', () => {
  const line = fc.tuple(fc.string(), fc.constantFrom('\n', '\r\n')).map((parts) => parts.join(''));
  const text = fc.array(line).map((lines) => lines.join(''));
  const property = fc.property(text, text, (above, below) => {
    const written = withBlock(withBlock(above, buildZone(origin, [one], [])) + below, zone);
    expect(withBlock(written, zone)).toBe(written);
    expect(withBlock(written, undefined)).toBe(above + below);
  });
  fc.assert(property, { seed: 4 });
});

test('a line put inside the block, or after a lost end marker, is kept', () => {
  const edited = withBlock('127.0.0.1 localhost', zone).replace('# END holdfast\n', '10.9.9.9 printer\n');
  expect(withBlock(withBlock(edited, zone), undefined)).toBe('127.0.0.1 localhost\n10.9.9.9 printer\n');
});

test('a link stays a link, and the mode and bytes of the file survive', async () => {
  const bytes = Buffer.from('\xef\xbb\xbf127.0.0.1 localhost # caf\xe9\r\n', 'latin1');
  await writeFile(join(folder, 'real'), bytes);
  await chmod(join(folder, 'real'), 0o664);
  await symlink('real', file.path);
  expect(await writeHostsBlock(zone, file)).toBe(true);
  expect(await writeHostsBlock(zone, file)).toBe(false);
  expect(await readFile(file.path, 'latin1')).toContain(`\n10.0.0.1 one.${origin}\n`);
  await removeHostsBlock(file);
  expect(await readFile(file.path)).toEqual(bytes);
  expect((await lstat(file.path)).isSymbolicLink()).toBe(true);
  expect((await stat(file.path)).mode & 0o777).toBe(0o664);
});

test('lines lost to an interrupted write in place come back', async () => {
  await writeFile(file.rescuePath, '127.0.0.1 localhost\n10.9.9.9 printer\n');
  await writeFile(file.path, '127.0.0.1 localhost\n');
  await writeHostsBlock(zone, file);
  expect(withBlock(await readFile(file.path, 'utf8'), undefined)).toBe('127.0.0.1 localhost\n10.9.9.9 printer\n');
  expect(await exists(file.rescuePath)).toBe(false);
});
