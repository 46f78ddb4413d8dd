import { mkdtemp, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import * as z from 'zod';
import { storedFile } from './stored.ts';

const folder = await mkdtemp(join(tmpdir(), 'holdfast-stored-'));
const path = join(folder, 'value.json');
const file = storedFile(path, z.object({ key: z.string() }));
afterAll(() => rm(folder, { recursive: true }));

test('a value reads back, is private, and leaves no temporary file', async () => {
  expect(await file.read()).toBeUndefined();
  await file.write({ key: 'a' });
  expect(await file.read()).toEqual({ key: 'a' });
  expect((await stat(path)).mode & 0o777).toBe(0o600);
  expect(await readdir(folder)).toEqual(['value.json']);
});

test('a later format is refused by name, and damage is reported without quoting the file', async () => {
  await writeFile(path, '{"format": 2}');
  await expect(file.read()).rejects.toThrow('has format 2, and this holdfast reads up to format 1');
  await writeFile(path, '{"format": 1, "key": hunter2');
  await expect(file.read()).rejects.toThrow(/is damaged: it is not valid JSON$/);
});

test('a wrong field is named in one line', async () => {
  await writeFile(path, '{"format": 1, "key": 7}');
  await expect(file.read()).rejects.toThrow(/is damaged: key: [^\n]*expected string[^\n]*$/);
});
