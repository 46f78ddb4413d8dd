import { mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import * as z from 'zod';
import { asStored } from '../base/data.ts';
import { VERSION } from '../model/version.ts';
import { journalFile, Operation } from './journal.ts';
import { MemberBook, memberSchema } from './members.ts';
import { type Migration, storedFile } from './stored.ts';
import { keptTwice, spareOf } from './stored-twice.ts';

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

const onDisk = async (): Promise<unknown> => JSON.parse(await readFile(path, 'utf8'));

test('a file of a later format is not written over', async () => {
  await writeFile(path, '{"format": 2}');
  await expect(file.write({ key: 'a' })).rejects.toThrow('has format 2');
  expect(await onDisk()).toEqual({ format: 2 });
});

test('unknown fields stay with their object at any depth, and what is removed on purpose stays removed', async () => {
  const entry = z.object({ name: z.string(), note: z.string().optional() });
  const book = storedFile(path, z.object({ list: z.array(entry), byName: z.record(z.string(), entry) }));
  const byName = <T extends { name: string }>(list: T[]) => Object.fromEntries(list.map((each) => [each.name, each]));
  const names = fc.shuffledSubarray(['a', 'b', 'c', 'd']);
  await fc.assert(
    fc.asyncProperty(names, names, fc.jsonValue({ maxDepth: 2 }), async (before, after, value) => {
      const later = (name: string) => ({ later: asStored([name, value]) });
      const old = before.map((name) => ({ name, note: 'old', ...later(name) }));
      await writeFile(path, JSON.stringify({ format: 1, list: old, byName: byName(old), ...later('top') }));
      const list = after.map((name) => ({ name }));
      await book.write({ list, byName: byName(list) });
      const kept = after.map((name) => ({ name, ...(before.includes(name) ? later(name) : {}) }));
      expect(await onDisk()).toEqual({ format: 1, list: kept, byName: byName(kept), ...later('top') });
    }),
    { seed: 1, numRuns: 40 },
  );
});

test("the address book keeps a member's unknown fields through a move, and gives none to its successor", async () => {
  const member = { name: 'worker1', role: 'worker', address: '10.0.0.1', generation: 1, publicKey: 'AAAA' } as const;
  await writeFile(path, JSON.stringify({ format: 1, members: [{ ...member, zone: 'a' }] }));
  const book = await MemberBook.open(storedFile(path, z.object({ members: z.array(memberSchema) })));
  await book.learnAddress('worker1', '10.0.0.2', 2);
  expect(await onDisk()).toMatchObject({ members: [{ address: '10.0.0.2', zone: 'a' }] });
  await book.setRoster([{ ...member, publicKey: 'BBBB' }]);
  expect(await onDisk()).toEqual({ format: 1, members: [{ ...member, publicKey: 'BBBB' }] });
});

test('every format is read, and a newer one is written only once the upgrade has settled', async () => {
  const settledPath = join(folder, 'settled');
  const renaming = (older: string, newer: string): Required<Migration> => ({
    up: ({ [older]: value, ...rest }) => ({ ...rest, [newer]: value }),
    down: ({ [newer]: value, ...rest }) => ({ ...rest, [older]: value }),
  });
  // The release before this one reads format 2.
  const migrations = [{ up: renaming('key1', 'key2').up }, renaming('key2', 'key3')];
  const third = storedFile(path, z.object({ key3: z.string() }), migrations, settledPath);
  const formats = fc.constantFrom(undefined, 1, 2, 3);
  await fc.assert(
    fc.asyncProperty(formats, fc.boolean(), fc.string(), async (format, isSettled, text) => {
      await writeFile(settledPath, isSettled ? VERSION : '0.0.1');
      await third.remove();
      const unknown = format ? { later: true } : {};
      if (format) {
        await writeFile(path, JSON.stringify({ format, [`key${format}`]: 'old', ...unknown }));
        expect(await third.read()).toEqual({ key3: 'old' });
      }
      await third.write({ key3: text });
      const written = isSettled || format === 3 ? 3 : 2;
      expect(await onDisk()).toEqual({ format: written, [`key${written}`]: text, ...unknown });
      expect(await third.read()).toEqual({ key3: text });
    }),
    { seed: 1, numRuns: 40 },
  );
});

test.each([
  [{ era: 'a-1' }, { era: 'a-2' }],
  [{ epoch: 1 }, { epoch: 2 }],
  [{ type: 'file' }, { type: 'link' }],
])("a record that begins afresh takes none of its predecessor's fields: %j", async (before, after) => {
  const record = storedFile(path, z.object({ era: z.string(), epoch: z.int(), type: z.string() }).partial());
  await writeFile(path, JSON.stringify({ format: 1, ...before, later: true }));
  await record.write(before);
  expect(await onDisk()).toEqual({ format: 1, ...before, later: true });
  await record.write(after);
  expect(await onDisk()).toEqual({ format: 1, ...after });
});

test('a journal that begins afresh has none of the steps or fields of the one that it replaces', async () => {
  const steps = { wipe: { bootId: 'a', done: true } };
  const old = { format: 1, intent: { force: true, later: 1 }, startedAt: '2020-01-01T00:00:00.000Z', steps, later: 1 };
  await writeFile(path, JSON.stringify(old));
  const journal = journalFile('value', z.object({ force: z.boolean().optional() }), folder);
  const { startedAt } = await Operation.begin(journal, 'a', {});
  expect(await onDisk()).toEqual({ format: 1, intent: {}, startedAt, steps: {} });
});

test('a field that is removed under a loose schema comes back neither from the file nor from its spare', async () => {
  const shape = z.looseObject({ retired: z.string().optional() });
  const spare = storedFile(spareOf(path, folder), shape);
  const record = keptTwice({ path, file: storedFile(path, shape), spare, fix: '' });
  await record.remove();
  await record.write({ retired: 'yes', later: true });
  const { retired: _, ...rest } = (await record.read()) ?? {};
  await record.write(rest);
  expect(await onDisk()).toEqual({ format: 1, later: true });
  await rm(path);
  expect(await record.read()).toEqual({ later: true });
});
