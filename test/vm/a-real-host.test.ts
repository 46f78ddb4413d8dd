// An emulated processor is slow, so this asks the API from the host, and starts few programs in the node.

import { expect, test } from 'vitest';
import { type Kubernetes, unlessExists } from '../../src/base/clients/kubernetes.ts';
import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { connectHost } from '../../src/lab/access.ts';
import { paths } from '../../src/model/paths.ts';
import { collections } from '../../src/model/resources.ts';
import type { Status } from '../../src/model/status.ts';
import { configMap } from '../support/canary.ts';
import { freeze, processOf } from '../support/faults.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { machineConfig } from '../support/updates/manifests.ts';
import { busyboxPod, webService } from '../support/workload.ts';

const lab = useLab({ blank: 1, vm: true });
const node = lab.node('blank1');
const DEFAULT = '/api/v1/namespaces/default';
const ARGUMENT = 'holdfast.test=1';
let api: Kubernetes;
let before: string;

const run = (script: string, input = ''): Promise<string> => node.run(script, { timeout: 40 * MINUTE, input });
const until = <T>(check: () => Promise<T>): Promise<T> =>
  eventually(check, { timeout: 15 * MINUTE, interval: 5 * SECOND });
const podNamed = (name: string): Promise<Pod> => api.get<Pod>(`${DEFAULT}/pods/${name}`);
const containerOf = async (name: string) => (await podNamed(name)).status?.containerStatuses?.[0];
const apiServerPid = (): Promise<string> => run('systemctl show --value --property=MainPID holdfast-kube-apiserver');
const create = (kind: string, object: object): Promise<unknown> =>
  until(() => unlessExists(api.create(`${DEFAULT}/${kind}`, object)));

/** What holdfast could leave behind, a line each. Logs and systemd's own records are not among it. */
const TRACES = `
  ip -brief link | cut -d' ' -f1; ip route; iptables-save | grep -v '^[#:*]\\|^COMMIT' || true; nft list chains | grep -o 'chain [A-Za-z]*[-_][A-Za-z_-]*' || true
  findmnt --raw --noheadings --output TARGET | grep -v '^/run/credentials\\|binfmt_misc'
  find /etc /usr/local /boot /root /opt /var/lib -xdev -path /var/lib/systemd -prune -o -print
  find /sys/fs/cgroup -maxdepth 2 -name '*kube*' -o -maxdepth 2 -name '*holdfast*'
  systemctl list-units --all --plain --no-legend 'holdfast*' 'cri-*' 'kubepods*'; pgrep -l '^(kube|etcd|containerd|node|MainThread)' || true
  sysctl net.ipv4.ip_forward fs.inotify.max_user_instances kernel.panic vm.overcommit_memory`;

async function untilServiceAnswers(): Promise<void> {
  await run('rm -f /var/out/page');
  await until(async () => expect(await run('cat /var/out/page')).toBe('hello from web'));
}

test('init makes a healthy node of Debian 13 with cgroup v2, AppArmor and systemd-resolved', async () => {
  expect(await run('. /etc/os-release; echo $VERSION_ID; stat -f -c %T /sys/fs/cgroup')).toBe('13\ncgroup2fs');
  before = await run(TRACES);
  await run('holdfast init');
  api = await connectHost(lab.files);
  await until(() => run('holdfast status'));
  expect(await run('sysctl -n fs.inotify.max_user_instances')).toBe('8192');
});

test('a confined pod reaches another through a Service, by its name', async () => {
  const [web, service] = webService('web');
  const fetching = 'while :; do [ -s /out/page ] || timeout 3 wget -qO /out/page http://web; sleep 2; done';
  const client = busyboxPod('client', `trap exit TERM; ${fetching}`, {
    volumes: [{ name: 'out', hostPath: { path: '/var/out', type: 'DirectoryOrCreate' } }],
    terminationGracePeriodSeconds: 10,
  });
  Object.assign(client.spec.containers[0], {
    volumeMounts: [{ name: 'out', mountPath: '/out' }],
    lifecycle: { preStop: { exec: { command: ['touch', '/out/pre-stop'] } } },
  });
  await create('services', service);
  await Promise.all([web, client].map((pod) => create('pods', pod)));
  await untilServiceAnswers();
  const { pid } = await until(async () => processOf(node, await podNamed('web')));
  expect(await run(`cat /proc/${pid}/attr/current`)).toBe('cri-containerd.apparmor.d (enforce)');
});

test('a container that passes its memory limit is killed for it', async () => {
  const hog = busyboxPod('hog', 'sleep 1; exec dd if=/dev/zero of=/dev/null bs=64M count=1', {
    restartPolicy: 'Never',
  });
  Object.assign(hog.spec.containers[0], { resources: { limits: { memory: '24Mi' } } });
  await create('pods', hog);
  await until(async () => expect((await containerOf('hog'))?.state).toHaveProperty('terminated'));
  // The reason may be "Error": containerd loses the event if systemd has removed the scope first (containerd#8893).
  expect((await containerOf('hog'))?.state).toMatchObject({ terminated: { exitCode: 137 } });
  expect(await run('journalctl --dmesg --output=cat')).toMatch(
    /Memory cgroup out of memory: Killed process \d+ \(dd\)/,
  );
  await api.remove(`${DEFAULT}/pods/hog`);
});

test('a lost exit is mended', async () => {
  const { pid, shim } = await processOf(node, await podNamed('web'));
  await run(`kill -STOP ${shim}; kill -KILL ${pid}`);
  await until(async () => expect(await containerOf('web')).toMatchObject({ ready: true, restartCount: 1 }));
});

test('an API server that is frozen by its cgroup serves again', async () => {
  await run(freeze(Number(await apiServerPid())));
  await expect(api.get('/version', { timeout: 2 * SECOND })).rejects.toThrow();
  await until(() => api.get('/version'));
});

test('slow as the host is, no other program has ended', async () => {
  const { programs } = await node.json<Status>(
    `curl --silent --unix-socket ${paths.socket} http://localhost/v1/status`,
  );
  expect(programs.filter(({ restarts }) => restarts > 0).map(({ name }) => name)).toEqual(['kube-apiserver']);
});

test('a power cut loses nothing', async () => {
  await create('configmaps', configMap('last', 'words'));
  await lab.poweroff('blank1');
  await lab.poweron('blank1');
  expect(await until(() => api.get(`${DEFAULT}/configmaps/last`))).toMatchObject({ data: { value: 'words' } });
  await untilServiceAnswers();
});

/** Waits for the node to reboot, and for its pool to have finished with it. */
async function untilRolledOut(boots: number): Promise<void> {
  await until(async () => expect(await node.state()).toMatchObject({ boots: boots + 1 }));
  await until(async () => {
    const pool = await api.get<{ status: object }>(`${collections.pools}/master`);
    expect(pool.status).toMatchObject({ updatedMachineCount: 1, unavailableMachineCount: 0, degradedMachineCount: 0 });
  });
}

test('a reboot runs preStop hooks, and a kernel argument comes through GRUB', async () => {
  const { boots } = await node.state();
  const config = machineConfig('argument', 'master', { kernelArguments: [ARGUMENT] });
  await run('holdfast apply --accept-downtime -f -', JSON.stringify(config));
  await untilRolledOut(boots);
  await run('test -e /var/out/pre-stop');
  expect(await run('cat /proc/cmdline')).toContain(ARGUMENT);
  expect(await run('cat /boot/grub/grub.cfg')).toContain(ARGUMENT);
});

test('an undo takes the argument away', async () => {
  const { boots } = await node.state();
  await run('holdfast rollout undo master --accept-downtime');
  await untilRolledOut(boots);
  expect(await run('cat /proc/cmdline /boot/grub/grub.cfg')).not.toContain(ARGUMENT);
});

test('reset leaves no trace', async () => {
  await run('holdfast reset --yes --purge');
  const [was, is] = [before, await run(TRACES)].map((text) => text.split('\n')) as [string[], string[]];
  const [added, removed] = [is.filter((line) => !was.includes(line)), was.filter((line) => !is.includes(line))];
  expect({ added, removed }).toEqual({ added: [], removed: [] });
});
