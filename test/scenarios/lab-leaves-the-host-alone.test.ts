import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { type CommandResult, runCommand, tryCommand } from '../../src/base/command.ts';
import { exists } from '../../src/base/files.ts';
import { liveProcess } from '../../src/base/proc.ts';
import { MINUTE } from '../../src/base/time.ts';
import { HOLDFAST } from '../support/cli.ts';
import { eventually } from '../support/eventually.ts';
import { TestLab } from '../support/lab.ts';
import { fetchLabPrograms } from '../support/programs.ts';

// These labs run on a stand-in host: namespaces of their own, in which one address plays the internet.
const OUTSIDE = '203.0.113.7';
const lab = new TestLab();
const node = lab.node('blank1');
let host: ChildProcess;

function onHost(...argv: string[]): string[] {
  return ['nsenter', '--target', String(host.pid), '--net', '--mount', ...argv];
}

function verb(args: string): Promise<CommandResult> {
  const argv = onHost(process.execPath, HOLDFAST, 'lab', ...args.split(' '));
  return tryCommand(argv, { env: { HOLDFAST_LAB: lab.files.name }, timeout: 2 * MINUTE });
}

async function up(flags = ''): Promise<void> {
  expect(await verb(`up --servers 0 --blank 1 ${flags}`.trim())).toMatchObject({ code: 0 });
}

function hostState(): Promise<string> {
  const sysctls = 'cd /proc/sys; cat kernel/panic kernel/hostname kernel/core_pattern fs/file-max net/ipv4/ip_forward';
  return runCommand(onHost('sh', '-ec', `ip address; ip route; nft list ruleset; cat /proc/mounts; ${sysctls}`));
}

function labCgroups(): Promise<string> {
  return runCommand(onHost('find', '/sys/fs/cgroup', '-name', `holdfast-lab-${lab.files.name}-*`, '-prune'));
}

function fetchFromNode(address: string): Promise<CommandResult> {
  return node.attempt(`timeout 5 busybox wget -qO- http://${address}:8080`);
}

beforeAll(async () => {
  await fetchLabPrograms();
  const server = `require('http').createServer((_, reply) => reply.end('outside')).listen(8080, () => console.log())`;
  const script = `ip link set lo up; ip address add ${OUTSIDE}/32 dev lo; exec "$0" -e "$1"`;
  const child = spawn('unshare', ['--net', '--mount', 'sh', '-ec', script, process.execPath, server]);
  host = child;
  await once(child.stdout, 'data');
});
afterEach(() => verb('down'));
afterAll(() => host.kill());

test('a lab changes nothing on the host, has no way out, and leaves nothing after down', async () => {
  const before = await hostState();
  await up();
  const { pid = 0 } = await node.state();
  expect(await hostState()).toBe(before);
  expect((await fetchFromNode(OUTSIDE)).stderr).toContain('unreachable');
  expect(await labCgroups()).not.toBe('');

  expect((await verb('down')).code).toBe(0);
  expect(await liveProcess(pid)).toBeUndefined();
  expect(await labCgroups()).toBe('');
  expect(await exists(lab.files.folder)).toBe(false);
  expect(await hostState()).toBe(before);
});

test('--internet leads out, with no link or rule on the host; down clears up even after a crash', async () => {
  const before = await hostState();
  await up('--internet');
  expect((await fetchFromNode(OUTSIDE)).stdout).toBe('outside');
  expect(await hostState()).toBe(before);

  process.kill(await lab.hubPid(), 'SIGKILL');
  await eventually(async () => expect((await verb('list')).stdout).toContain(`"${lab.files.name}" has stopped`));
  expect((await verb('down')).code).toBe(0);
  expect(await labCgroups()).toBe('');
  expect(await exists(lab.files.folder)).toBe(false);
});

test('nodes boot and reboot where cgroup v2 is the only hierarchy', async () => {
  const unified = '[ ! -d /sys/fs/cgroup/unified ] || mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup';
  await runCommand(onHost('sh', '-ec', unified));
  await up();
  await node.reboot();
  // The node is itself a cgroup v2 host that runs systemd, so a lab inside it takes a scope of its own.
  const script = `
    systemctl is-system-running --wait
    mkdir -p /var/lib/holdfast-lab/.cache
    ln -s /opt/holdfast/store /var/lib/holdfast-lab/.cache/store
    holdfast lab up --servers 0 --blank 1
    systemctl list-units --type=scope
    holdfast lab exec blank1 -- stat --file-system --format=%T /sys/fs/cgroup
    holdfast lab down
  `;
  const inside = await runCommand(
    onHost(process.execPath, HOLDFAST, 'lab', 'exec', '--name', lab.files.name, 'blank1', '--', 'sh', '-ec', script),
  );
  expect(inside).toMatch(/^running\n.*holdfast-lab-default-\w+\.scope.*\ncgroup2fs\n.*is gone/s);
  await verb('down');
  expect(await labCgroups()).toBe('');
});
