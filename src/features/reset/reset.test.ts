import { mkdir, mkdtemp, readdir, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import type { Mount } from '../../base/proc.ts';
import { paths } from '../../model/paths.ts';
import { withHostLock } from '../../runtime/host-lock.ts';
import type { HostProcess } from '../../runtime/processes.ts';
import { deleteAroundMounts, listOwnEntries } from './files.ts';
import { selectSysctls } from './kernel-state.ts';
import { isIdleTable, parseSaved, removalScript, selectOwnRules, type Table } from './packet-rules.ts';
import { PLACES } from './places.ts';
import { selectPodProcesses } from './pods.ts';
import { selectOwnMounts } from './unmount.ts';

describe('on disk', () => {
  let root = '';
  beforeEach(async () => {
    root = await realpath(await mkdtemp(join(tmpdir(), 'holdfast-reset-')));
  });
  afterEach(() => rm(root, { recursive: true }));

  async function create(...files: string[]): Promise<void> {
    for (const file of files) {
      await mkdir(dirname(join(root, file)), { recursive: true });
      await writeFile(join(root, file), '');
    }
  }

  test('deleting goes round a mount and follows no link', async () => {
    await create('pods/a/volume/data', 'pods/a/log', 'pods/b/log', 'outside/data');
    await symlink(join(root, 'outside'), join(root, 'pods/link'));
    await deleteAroundMounts(join(root, 'pods'), [join(root, 'pods/a/volume')]);
    const left = ['outside', 'outside/data', 'pods', 'pods/a', 'pods/a/volume', 'pods/a/volume/data'];
    expect((await readdir(root, { recursive: true })).sort()).toEqual(left);
  });

  test('an entry is ours only if it has our name and is new, also behind a linked folder', async () => {
    await create('disk/pods/x', 'disk/plugins/x', 'disk/config.json');
    const folder = join(root, 'kubelet');
    await symlink(join(root, 'disk'), folder);
    const entries = await listOwnEntries({ paths: [join(folder, 'plugins')] }, [{ folder, ours: /^p/ }]);
    expect(entries).toEqual([join(root, 'disk/pods')]);
  });

  test('the host lock names its holder, is free after a failure, and leaves no file', async () => {
    const lock = join(root, 'lock');
    const second = (): Promise<string> => withHostLock('reset', async () => 'ran', lock);
    await expect(withHostLock('init', second, lock)).rejects.toThrow(`init (pid ${process.pid}) is under way`);
    expect(await second()).toBe('ran');
    expect(await readdir(root)).toEqual([]);
  });
});

test("what a kubelet makes in its folder is ours, and an operator's files there are not", () => {
  const ours = PLACES.find(({ folder }) => folder === paths.kubelet)?.ours;
  const made = ['pods', 'pods-api', 'pod-resources', 'image_manager', 'allocated_pods_state', 'dra_health_state'];
  expect([...made, 'config.json', 'seccomp'].filter((name) => ours?.test(name))).toEqual(made);
});

test("mounts: the pods' go, inner first, and an operator's disks stay", () => {
  const mount = (path: string, source = 'tmpfs', root = '/'): Mount => ({
    path,
    source,
    root,
    type: 'ext4',
    options: [],
  });
  const mounts = [
    mount('/var', '/dev/sda'),
    mount('/var/lib/holdfast/etcd', '/dev/sdb'),
    mount('/var/lib/holdfast/containerd', '/dev/sda', '/big/containerd'),
    mount('/var/lib/kubelet', '/dev/sda', '/lib/kubelet'),
    mount('/var/lib/kubelet/pods/a/volume'),
    mount('/var/lib/kubelet/pods/a/volume/inner'),
    mount('/var/lib/kubelet/pods-of-mine'),
    mount('/var/lib/holdfast/audit'),
  ];
  const diskPoints = ['/var/lib/holdfast/etcd', '/var/lib/holdfast/containerd', '/var/lib/kubelet'];
  const entries = ['/var/lib/kubelet/pods', '/var/lib/holdfast/audit', ...diskPoints.slice(0, 2)];
  const chosen = selectOwnMounts(mounts, { entries, diskPoints, mountedBefore: ['/var/lib/holdfast/audit'] });
  expect(chosen.map(({ path }) => path)).toEqual([
    '/var/lib/kubelet/pods/a/volume/inner',
    '/var/lib/kubelet/pods/a/volume',
    '/var/lib/kubelet',
  ]);
});

test("processes: a pod's orphan is ours, and the pods of a lab or of Docker are not", () => {
  const entry = (pid: number, parent: number, cgroup: string): HostProcess => {
    return { pid: -pid, parent: -parent, cgroup, name: '', state: 'S', cpuTicks: 0, startTicks: 0, argv: [] };
  };
  const all = [
    entry(2, 1, '/system.slice/holdfast-containerd.service'),
    entry(3, 2, '/elsewhere'),
    entry(4, 1, '/kubepods.slice/pod.slice/container.scope'),
    entry(5, 1, '/user.slice/lab/kubepods.slice/container.scope'),
    entry(6, 1, '/system.slice/docker-1.scope'),
  ];
  expect(selectPodProcesses(all, [-2]).map(({ pid }) => -pid)).toEqual([2, 3, 4]);
});

describe('packet rules', () => {
  const hostPort = (network: string, chain: string): string =>
    `:${chain} - [0:0]\n-A CNI-HOSTPORT-DNAT -m comment --comment "dnat name: \\"${network}\\" id: \\"${chain}\\"" -j ${chain}`;
  const select = (...more: string[]): Table => {
    const saved = [
      '*nat\n:PREROUTING ACCEPT [0:0]\n:DOCKER - [0:0]\n:KUBE-OLD - [0:0]\n:KUBE-SERVICES - [0:0]\n:CNI-HOSTPORT-DNAT - [0:0]',
      '-A PREROUTING -m comment --comment "service portals" -j KUBE-SERVICES',
      '-A PREROUTING -m comment --comment "mine, not -j KUBE-SERVICES at all" -j DOCKER',
      '-A PREROUTING -j CNI-HOSTPORT-DNAT',
      hostPort('holdfast', 'CNI-DN-aa'),
      ...more,
    ];
    const [table] = parseSaved(saved.join('\n'));
    return selectOwnRules(table as Table, { existed: (_, chain) => chain === 'KUBE-OLD', sandboxes: [] });
  };

  test("kube-proxy's and portmap's chains go with the jumps to them", () => {
    expect(
      removalScript(select())
        .split('\n')
        .filter((line) => line.startsWith('-')),
    ).toEqual([
      '-D PREROUTING -m comment --comment "service portals" -j KUBE-SERVICES',
      '-D PREROUTING -j CNI-HOSTPORT-DNAT',
      '-X KUBE-SERVICES',
      '-X CNI-HOSTPORT-DNAT',
      '-X CNI-DN-aa',
    ]);
  });

  test("the shared chains stay while Podman's container uses them", () => {
    expect(select(hostPort('podman', 'CNI-DN-bb')).chains).toEqual(['KUBE-SERVICES', 'CNI-DN-aa']);
  });

  test('a table with a rule or a drop policy is not idle', () => {
    const table = (body: string): string => `table ip filter {\n\tchain INPUT {\n\t\t${body}\n\t}\n}\n`;
    expect(isIdleTable(table('type filter hook input priority filter; policy accept;'))).toBe(true);
    expect(isIdleTable(table('type filter hook input priority filter; policy drop;'))).toBe(false);
    expect(isIdleTable(table('tcp dport 22 accept'))).toBe(false);
  });
});

test('a raised limit goes back, unless somebody has set it since', () => {
  const name = 'fs/inotify/max_user_instances';
  const undone = (now: string): [string, string][] =>
    selectSysctls({ links: [], sysctls: { [name]: '128' } }, { links: [], sysctls: { [name]: now } });
  expect(undone('8192')).toEqual([[name, '128']]);
  expect(undone('65536')).toEqual([]);
});

test('sysctls go back, but forwarding stays for a Docker that came since', () => {
  const before = {
    links: ['eth0'],
    sysctls: { 'net/ipv4/ip_forward': '0', 'kernel/panic': '0', 'vm/panic_on_oom': '0' },
  };
  const sysctls = { 'net/ipv4/ip_forward': '1', 'kernel/panic': '10', 'vm/panic_on_oom': '0' };
  const names = (links: string[]): string[] => selectSysctls(before, { links, sysctls }).map(([name]) => name);
  expect(names(['eth0', 'holdfast0', 'veth12'])).toEqual(['net/ipv4/ip_forward', 'kernel/panic']);
  expect(names(['eth0', 'docker0'])).toEqual(['kernel/panic']);
});
