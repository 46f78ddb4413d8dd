import { mkdir, rm, writeFile } from 'node:fs/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { paths } from '../../model/paths.ts';
import { healthPaths } from '../../model/program-state.ts';
import { maintenanceFile, readMaintenance } from './maintenance.ts';

vi.mock('../../model/paths.ts', async (original) => {
  const { paths } = await original<typeof import('../../model/paths.ts')>();
  return { paths: { ...paths, state: `/tmp/holdfast-maintenance-${process.pid}` } };
});

test('maintenance outlasts damage to its file, until it is ended', async () => {
  await mkdir(paths.state);
  onTestFinished(() => rm(paths.state, { recursive: true }));
  await writeFile(healthPaths.maintenance, '{"format": 1, "sin');
  expect((await readMaintenance())?.reason).toContain('maintenance.json is damaged');
  await maintenanceFile.remove();
  expect(await readMaintenance()).toBeUndefined();
});
