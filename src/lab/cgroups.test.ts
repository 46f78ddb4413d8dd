import { expect, test } from 'vitest';
import { parseMounts } from '../base/proc.ts';
import { parsePlacements } from './cgroups.ts';

test('a v2 host has one hierarchy', () => {
  const mounts = parseMounts('35 24 0:30 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate\n');
  expect(parsePlacements('0::/user.slice/session-3.scope\n', mounts)).toEqual([
    { controllers: '', mount: '/sys/fs/cgroup', folder: '/sys/fs/cgroup/user.slice/session-3.scope' },
  ]);
});

test('v1 hierarchies are found by their controllers, and an unmounted one is left out', () => {
  const mounts = parseMounts(
    [
      '37 36 0:33 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset',
      '38 36 0:34 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct',
      '39 36 0:35 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd',
    ].join('\n'),
  );
  const placements = parsePlacements('3:rdma:/\n2:cpu,cpuacct:/a\n1:name=systemd:/b:c\n0::/b\n', mounts);
  expect(placements.map(({ folder }) => folder)).toEqual([
    '/sys/fs/cgroup/cpu,cpuacct/a',
    '/sys/fs/cgroup/systemd/b:c',
  ]);
});

test('in a container, the mount shows only part of the hierarchy', () => {
  const mounts = parseMounts('40 36 0:36 /docker/1f /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n');
  expect(parsePlacements('4:memory:/docker/1f/job\n', mounts)[0]?.folder).toBe('/sys/fs/cgroup/memory/job');
});
