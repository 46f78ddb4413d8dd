import { randomBytes } from 'node:crypto';
import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Watched } from '../../base/tasks.ts';
import { DAY, HOUR } from '../../base/time.ts';
import { configSchema } from '../../model/config/schema.ts';
import { Problems } from '../../model/problems.ts';
import { VolumeHost } from './host.ts';

const machine = vi.hoisted(() => ({ root: '', left: {}, isFull: false }));
vi.mock('../../runtime/events.ts', () => ({ recordEvent: async () => {} }));
vi.mock('./room.ts', () => ({ needsRoom: async () => machine.isFull }));
vi.mock('./disks.ts', () => ({
  surveyRoots: async () => [{ path: machine.root }],
  rememberDisk: async () => {},
  readTimeLeft: async () => machine.left,
  async saveTimeLeft(left: object) {
    machine.left = machine.isFull ? expect.fail('no space is left') : left;
  },
}));

const identity = { name: 'pvc-6f1c2a9e-52b7-4c1d-9d0e-3a8b7c6d5e4f', namespace: 'shop', claim: 'db' };
const problems = new Problems();

beforeEach(async () => {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'holdfast-volumes-')));
  Object.assign(machine, { root, left: {}, isFull: false });
  vi.useFakeTimers({ toFake: ['Date', 'performance'] });
});
afterEach(async () => {
  vi.useRealTimers();
  await rm(machine.root, { recursive: true });
});

function startDaemon(): VolumeHost {
  const usual = configSchema.parse({});
  const config = new Watched({ ...usual, storage: { ...usual.storage, path: machine.root } });
  return new VolumeHost({ config, problems });
}

async function withDeletedClaim(milliseconds: number): Promise<VolumeHost> {
  const host = startDaemon();
  await host.setAside({ name: identity.name, path: await host.make(identity), milliseconds });
  return host;
}

async function isKeptAfter(host: VolumeHost, milliseconds: number): Promise<boolean> {
  vi.advanceTimersByTime(milliseconds);
  await host.sweep(new AbortController().signal);
  return (await host.survey()).folders.length > 0;
}

test('a clock that jumps ahead deletes nothing early, before or after a restart', async () => {
  const host = await withDeletedClaim(7 * DAY);
  vi.setSystemTime(Date.now() + 30 * DAY);
  expect(await isKeptAfter(host, 3 * DAY)).toBe(true);
  expect(host.isAnyDue((await host.survey()).folders)).toBe(false);
  const next = startDaemon();
  expect([await isKeptAfter(next, 0), await isKeptAfter(next, 4 * DAY - 1)]).toEqual([true, true]);
  expect(await isKeptAfter(next, 1)).toBe(false);
});

test('data that has no count stays an hour, whatever the date', async () => {
  await withDeletedClaim(7 * DAY);
  vi.setSystemTime(Date.now() + 30 * DAY);
  const next = startDaemon();
  expect([await isKeptAfter(next, 0), await isKeptAfter(next, HOUR)]).toEqual([true, false]);
});

test('0s is at once', async () => {
  expect(await isKeptAfter(await withDeletedClaim(0), 0)).toBe(false);
});

test('a full disk deletes nothing early, though the count cannot be saved', async () => {
  const host = await withDeletedClaim(7 * DAY);
  machine.isFull = true;
  expect([await isKeptAfter(host, 7 * DAY - 1), await isKeptAfter(host, 1)]).toEqual([true, false]);
  expect(problems.list).toEqual([]);
});

test('a short disk is warned of, with the largest data first and the command that frees it', async () => {
  const host = await withDeletedClaim(DAY);
  const large = { ...identity, name: identity.name.replace('6f', '7f'), claim: 'large' };
  const path = await host.make(large);
  await writeFile(join(path, 'file'), randomBytes(3 * 1024 * 1024));
  await host.setAside({ name: large.name, path, milliseconds: 2 * DAY });
  await isKeptAfter(host, 0);
  expect(problems.list).toEqual([]);
  machine.isFull = true;
  await isKeptAfter(host, 0);
  const folder = dirname((await host.survey()).folders[1]?.path ?? '');
  expect(problems.list).toMatchObject([
    {
      id: 'storage-room',
      message: expect.stringMatching(/: shop\/large \(3(\.\d)? MiB\).* shop\/db \(/),
      fix: expect.stringContaining(`rm -r --one-file-system '${folder}'`),
    },
  ]);
  await rm(folder, { recursive: true });
  await isKeptAfter(host, 0);
  expect(problems.list[0]?.message).not.toContain('large');
});
