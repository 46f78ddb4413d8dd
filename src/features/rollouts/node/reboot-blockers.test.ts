import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { runCommand } from '../../../base/command.ts';
import { waitFor } from '../../../base/retry.ts';
import { withScratchFolder } from '../../../base/scratch.ts';
import { blockingInhibitor, whoLocks } from './reboot-blockers.ts';

it('names a lock for as long as it is held', () =>
  withScratchFolder(join(tmpdir(), 'holdfast-locks-'), async (folder) => {
    const path = join(folder, 'lock');
    const stop = new AbortController();
    const holder = runCommand(['flock', '--no-fork', path, 'sleep', '60'], { signal: stop.signal }).catch(() => {});
    const found = await waitFor({ what: 'the lock', timeout: 4000 }, () => whoLocks([join(folder, 'other'), path]));
    stop.abort();
    await holder;
    expect(found).toContain(`holds ${path}`);
    await expect.poll(() => whoLocks([path])).toBeUndefined();
  }));

it.each([
  ['shutdown:sleep', 'block', 'APT, which inhibits a shutdown: installing'],
  ['shutdown', 'delay', undefined],
  ['sleep:handle-power-key', 'block', undefined],
])('reads an inhibitor of %s in the mode %s', (what, mode, expected) => {
  expect(blockingInhibitor({ type: 'a(ssssuu)', data: [[[what, 'APT', 'installing', mode, 0, 7]]] })).toBe(expected);
});
