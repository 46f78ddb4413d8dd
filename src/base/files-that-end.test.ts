import { expect, test, vi } from 'vitest';
import { readIfExists } from './files.ts';

vi.mock('node:fs/promises', () => ({
  readFile: () => Promise.reject(Object.assign(new Error('no such device'), { code: 'ENODEV' })),
}));

test('a cgroup that goes during the read is absent, and a file on a disk that has gone is not', async () => {
  expect(await readIfExists('/proc/7/cgroup')).toBeUndefined();
  expect(await readIfExists('/sys/fs/cgroup/freezer/kubepods/freezer.state')).toBeUndefined();
  await expect(readIfExists('/var/lib/holdfast/node.json')).rejects.toThrow('no such device');
});
