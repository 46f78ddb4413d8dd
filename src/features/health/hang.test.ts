import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { MiB } from '../../base/input.ts';
import { healthPaths } from '../../model/program-state.ts';
import { saveDump } from './hang.ts';

vi.mock(import('../../model/program-state.ts'), async (load) => {
  const [real, { tmpdir }] = await Promise.all([load(), import('node:os')]);
  return { ...real, healthPaths: { ...real.healthPaths, dumps: `${tmpdir()}/holdfast-dumps-${process.pid}` } };
});

test('the last 10 dumps are kept, each with its first 8 MiB', async () => {
  const folder = healthPaths.dumps;
  onTestFinished(() => rm(folder, { recursive: true }));
  const sizes = [...Array(18).fill(1), 8 * MiB, 64 * MiB];
  const names = sizes.map((_, index) => `${index + 10}.txt`);
  for (const [index, name] of names.entries()) {
    await saveDump(join(folder, name), 'x'.repeat(sizes[index]));
  }
  expect(await readdir(folder)).toEqual(names.slice(-10));
  const kept = await Promise.all(names.slice(-2).map((name) => stat(join(folder, name))));
  expect(kept.map(({ size }) => size)).toEqual([8 * MiB, 8 * MiB]);
});
