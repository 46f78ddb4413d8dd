import { expect, test, vi } from 'vitest';
import type { EtcdStatus } from '../../base/clients/etcd.ts';
import { MiB } from '../../base/input.ts';
import { hasRoom, needsDefragmenting, type Space, tendSpace } from './space.ts';

vi.mock('../../runtime/events.ts', () => ({ recordEvent: async () => {} }));

function space(size: number, inUse: number, diskFree = 10_000): Space {
  return { size: size * MiB, inUse: inUse * MiB, quota: 2048 * MiB, diskFree: diskFree * MiB, defragmenting: false };
}

test.each([
  ['a small database', space(90, 5), false],
  ['one mostly empty', space(600, 200), true],
  ['one mostly used', space(600, 400), false],
  ['one near its quota', space(1800, 1500), true],
  ['one with no disk for the copy', space(600, 200, 100), false],
])('whether %s is defragmented', (_, given, wanted) => {
  expect(needsDefragmenting(given, 'none')).toBe(wanted);
});

test('one that is truly full is neither defragmented over and over nor declared free', () => {
  expect([needsDefragmenting(space(2048, 2000), 'standing'), hasRoom(space(2048, 2000))]).toEqual([false, false]);
  expect(hasRoom(space(200, 200))).toBe(true);
});

/** Gives all that was done, in order. A member without a space is down. */
async function tend(
  spaces: Record<string, Space | undefined>,
  { alarmed = false, whileWaiting = (): void => {} } = {},
): Promise<string[]> {
  const done: string[] = [];
  const etcd = {
    alarms: async () => (alarmed ? [{ memberId: '1', alarm: 'NOSPACE' }] : []),
    status: async () => ({ revision: 9 }) as EtcdStatus,
    compact: async () => void done.push('compact'),
    disarm: async () => void done.push('disarm'),
  };
  const members = Object.keys(spaces).map((name) => ({
    name,
    measure: async () => spaces[name] ?? Promise.reject(new Error('down')),
    async defragment() {
      done.push(`defragment ${name}`);
      spaces[name] = space(200, 200);
    },
  }));
  await tendSpace(etcd, members, false, async (name, work) => {
    whileWaiting();
    done.push(`lock ${name}`);
    await work();
    done.push('unlock');
  });
  return done;
}

test('routine work takes the lock once for each member that needs it, and for no other', async () => {
  const done = await tend({ a: space(600, 200), b: space(200, 200), c: space(600, 200) });
  expect(done).toEqual(['lock a', 'defragment a', 'unlock', 'lock c', 'defragment c', 'unlock']);
});

test('routine work pauses no member while another is down, even one that went down during the wait', async () => {
  expect(await tend({ a: space(600, 200), b: undefined })).toEqual([]);
  const spaces: Record<string, Space | undefined> = { a: space(600, 200), b: space(600, 200) };
  const whileWaiting = (): void => {
    spaces.b = undefined;
  };
  expect(await tend(spaces, { whileWaiting })).toEqual(['lock a', 'unlock']);
});

test('an alarm is tended without the lock, which could not be written', async () => {
  const done = await tend({ a: space(2048, 200), b: undefined, c: space(2048, 200) }, { alarmed: true });
  expect(done).toEqual(['compact', 'defragment a', 'defragment c', 'disarm']);
});

test('an alarm stays while a member has no room', async () => {
  expect(await tend({ a: space(2048, 2000, 100) }, { alarmed: true })).toEqual(['compact']);
});
