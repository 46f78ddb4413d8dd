import { expect, test } from 'vitest';
import { parseSources } from '../../../runtime/config/load.ts';
import { findDamagedCheckpoint, findDamagedMetadata, mayPinResources } from './evidence.ts';

test("only the last start's word that the database is unreadable counts", () => {
  const start = 'level=info msg="starting containerd"';
  const failure = (error: string): string =>
    `msg="failed to load plugin io.containerd.metadata.v1.bolt" error="${error}"`;
  const pathIn = (...log: string[]) => findDamagedMetadata(log, '/data', false)?.path;
  expect(pathIn(start, failure('invalid database'))).toBe('/data/io.containerd.metadata.v1.bolt/meta.db');
  expect(pathIn(start, failure('invalid database'), start)).toBeUndefined();
  expect(pathIn(failure('invalid database'))).toBeUndefined();
  for (const error of ['timeout', 'version mismatch', 'no space left on device', 'input/output error']) {
    expect(pathIn(start, failure(error))).toBeUndefined();
  }
});

test("a checkpoint counts as damaged only if it is unreadable and in the kubelet's folder", () => {
  const pathIn = (error: string, file: string) => {
    const advice = `please drain this node and delete the CPU manager checkpoint file \\"${file}\\" before restarting Kubelet`;
    return findDamagedCheckpoint([`err="could not restore state from checkpoint: ${error}, ${advice}"`], '/data')?.path;
  };
  expect(pathIn('unexpected end of JSON input', '/data/cpu_manager_state')).toBe('/data/cpu_manager_state');
  expect(pathIn('configured policy differs from state checkpoint policy', '/data/cpu_manager_state')).toBeUndefined();
  expect(pathIn('checkpoint is corrupted', '/data/../etc/passwd')).toBeUndefined();
});

test('a checkpoint pins resources only under a policy that does', async () => {
  const pins = async (kubelet: string): Promise<boolean> => {
    const { programs } = await parseSources([{ name: 'config.yaml', text: `programs: {kubelet: {${kubelet}}}` }]);
    return mayPinResources('/data/cpu_manager_state', programs.kubelet);
  };
  const settings = ['', 'config: {cpuManagerPolicy: static}', 'extraArgs: {cpu-manager-policy: static}'];
  expect(await Promise.all(settings.map(pins))).toEqual([false, true, true]);
});
