import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { exists } from '../../src/base/files.ts';
import { holdfast } from '../support/cli.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ blank: 3, networks: 2, diskMiB: 128 });
const [first, second, third] = [lab.node('blank1'), lab.node('blank2'), lab.node('blank3')];
const BOOT_ID = 'cat /proc/sys/kernel/random/boot_id';

function verb(args: string, input = '') {
  return holdfast(['lab', ...args.split(' ')], { env: { HOLDFAST_LAB: lab.files.name }, input });
}

async function pings(from: typeof first, address: string): Promise<boolean> {
  return (await from.attempt(`timeout 0.5 busybox ping -c 1 ${address}`)).code === 0;
}

test('a node runs systemd, with holdfast and kubectl at hand and nothing of holdfast started', async () => {
  expect(await first.run('systemctl is-system-running --wait')).toBe('running');
  expect(await first.run('hostname; systemctl is-active systemd-logind')).toBe('blank1\nactive');
  expect(await first.run('holdfast --version; kubectl version --client')).toMatch(/^\d.*\nClient Version/);
  expect(await first.run('systemctl list-unit-files --no-legend "holdfast*" || true')).toBe('');
  expect(await pings(first, (await second.state()).addresses[1] ?? '')).toBe(true);
});

test('exec passes standard input and the exit code through', async () => {
  expect(await verb('exec blank1 -- tr a-z A-Z', 'hello')).toMatchObject({ code: 0, stdout: 'HELLO' });
  expect((await verb('exec blank1 -- sh', 'exit 7')).code).toBe(7);
  expect((await verb('exec blank1 -- no-such-program')).code).toBe(127);
});

test("a script in a node does not run root's .bashrc", async () => {
  await lab.node('blank2').write('/root/.bashrc', 'echo from bashrc');
  expect(await lab.node('blank2').run('echo from script', { input: '' })).toBe('from script');
});

test("what a node writes stays off the host and off other nodes, and the host's programs are shared", async () => {
  const swappiness = await readFile('/proc/sys/vm/swappiness', 'utf8');
  const mark = `/etc/mark-${lab.files.name}`;
  await first.run(`touch ${mark}; echo ${Number(swappiness) + 1} > /proc/sys/vm/swappiness`);
  expect(await exists(mark)).toBe(false);
  expect((await second.attempt(['test', '-e', mark])).code).toBe(1);
  expect(await readFile('/proc/sys/vm/swappiness', 'utf8')).toBe(swappiness);
  expect(await first.run('findmnt --noheadings --output OPTIONS --target /proc/sys/kernel')).toMatch(/^ro,/);
  expect(await first.run('findmnt --noheadings --output OPTIONS /opt/holdfast/store')).toMatch(/^ro,/);
});

test('a power cut stops no unit in order and keeps the disk; a reboot does both', async () => {
  const unit = '[Service]\nExecStart=/bin/sleep 1d\nExecStop=/bin/touch /var/stopped\n';
  await first.write('/etc/systemd/system/witness.service', unit);
  const bootIds = [await first.run(`systemctl start witness; touch /var/kept /run/lost; ${BOOT_ID}`)];
  await verb('poweroff blank1');
  expect((await verb('exec blank1 -- true')).stderr).toContain('blank1 is powered off');
  await verb('poweron blank1');
  bootIds.push(await first.run(`test -e /var/kept -a ! -e /var/stopped -a ! -e /run/lost; ${BOOT_ID}`));
  await first.run('systemctl start witness');
  await first.reboot();
  bootIds.push(await first.run(`test -e /var/stopped; ${BOOT_ID}`));
  expect(new Set(bootIds).size).toBe(3);
});

test('a node that shuts itself down stays off', async () => {
  await third.attempt('systemctl poweroff');
  await eventually(async () => expect((await third.state()).power).toBe('off'));
  await lab.poweron('blank3');
});

test('cut drops packets, even across a power cycle, until mend', async () => {
  const address = await first.address();
  await verb('cut blank1');
  await lab.poweroff('blank1');
  await lab.poweron('blank1');
  expect(await pings(second, address)).toBe(false);
  await verb('cut --together blank1 blank2');
  await eventually(async () => expect(await pings(second, address)).toBe(true));
  expect(await pings(third, address)).toBe(false);
  await verb('mend blank1 blank2');
  await eventually(async () => expect(await pings(third, address)).toBe(true));
});

test('lose drops some packets and not all', async () => {
  await verb('lose blank1 --percent 30');
  const { stdout } = await third.attempt(`busybox ping -q -c 100 -i 0.002 -W 1 ${await first.address()}`);
  await lab.mend('blank1');
  const received = Number(/(\d+) packets received/.exec(stdout)?.[1]);
  expect(received).toBeGreaterThan(10);
  expect(received).toBeLessThan(90);
});

test('readdress moves a node, whether it is on or off', async () => {
  const before = await first.address();
  await lab.poweroff('blank2');
  await verb('readdress blank1 blank2');
  await lab.poweron('blank2');
  const { labs } = JSON.parse((await verb(`list --json --name ${lab.files.name}`)).stdout);
  expect(await pings(second, labs[0].nodes[0].address)).toBe(true);
  expect(await pings(third, labs[0].nodes[1].address)).toBe(true);
  expect(await pings(third, before)).toBe(false);
});

test('a disk of a given size fills up', async () => {
  expect((await third.attempt('fallocate --length 200M /var/large')).stderr).toContain('No space left');
});

test.each([
  ['up --servers 0 --blank 1', 1, 'there is already a lab'],
  ['up --servers 0 --workers 1', 2, 'workers need a server'],
  ['up --servers three', 2, 'whole number'],
  ['up --servers 30 --workers 30', 2, 'from 1 to 32 nodes'],
  ['up --name other --config -', 2, 'standard input:1:1: unknown key "podrange"'],
  ['poweroff blank1 blank9', 2, 'Its nodes are blank1, blank2, blank3'],
  ['exec --name absent blank1 -- true', 1, 'there is no lab named "absent"'],
  ['down --name ../up', 2, 'cannot name a lab'],
])('"lab %s" is refused and changes nothing', async (args, code, message) => {
  const before = await lab.nodes();
  expect(await verb(args, 'podrange: 10.1.0.0/16')).toMatchObject({ code, stderr: expect.stringContaining(message) });
  expect(await lab.nodes()).toEqual(before);
});
