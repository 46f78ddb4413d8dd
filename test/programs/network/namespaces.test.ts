import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { runCommand, tryCommand } from '../../../src/base/command.ts';
import type { PodNetworkPlan } from '../../../src/features/pod-network/plan.ts';

// Two hosts on one cable, each with a pod. Host "a" drops forwarded packets, and host "b" has nftables but no iptables.
const spaces = ['a', 'b', 'pod-a', 'pod-b'] as const;
type Space = (typeof spaces)[number];
const nameOf = (space: Space): string => `holdfast-test-${process.pid}-${space}`;
const hosts = {
  a: { address: '192.0.2.1', podRange: '10.244.0.0/24' },
  b: { address: '192.0.2.2', podRange: '10.244.1.0/24' },
};
const LIST_RULES = 'iptables -S; iptables -t nat -S; iptables -t mangle -S; ip6tables -S; ip6tables -t mangle -S';
let folder: string;
let rulesBefore: string;

function shell(space: Space, script: string): Promise<string> {
  return runCommand(['ip', 'netns', 'exec', nameOf(space), 'sh', '-ec', script]);
}

async function drive(host: 'a' | 'b', action: 'ensure' | 'remove'): Promise<string[]> {
  const ranges = { clusterRange: '10.244.0.0/16', serviceRange: '10.96.0.0/16' };
  const plan: PodNetworkPlan = { ...hosts[host], ...ranges, mtu: 1450, tunnelPort: 8472, peers: Object.values(hosts) };
  // "ip netns exec" gives the command its own mounts, so this hides iptables from it alone.
  const withoutIptables = `mkdir -p ${folder}/sbin; cp -L $(which ip bridge nft) ${folder}/sbin; mount --bind ${folder}/sbin /usr/sbin`;
  const command = `${process.execPath} ${folder}/driver.mjs ${action} ${folder}/${host}.conflist '${JSON.stringify(plan)}'`;
  return JSON.parse(await shell(host, host === 'b' ? `${withoutIptables}; ${command}` : command));
}

/** Sends a packet as large as the pod MTU. */
async function reaches(from: Space, address: string): Promise<boolean> {
  const ping = ['busybox', 'ping', '-c', '1', '-W', '2', '-s', '1422', address];
  return (await tryCommand(['ip', 'netns', 'exec', nameOf(from), ...ping])).code === 0;
}

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'pod-network-'));
  const entryPoints = [join(import.meta.dirname, 'host-driver.ts')];
  await build({ entryPoints, bundle: true, platform: 'node', format: 'esm', outfile: join(folder, 'driver.mjs') });
  for (const space of spaces) {
    await runCommand(['ip', 'netns', 'add', nameOf(space)]);
  }
  await shell(
    'a',
    `ip link add eth0 type veth peer eth0 netns ${nameOf('b')}; iptables -P FORWARD DROP; iptables -t nat -N OTHER`,
  );
  rulesBefore = await shell('a', LIST_RULES);
  for (const [index, host] of (['a', 'b'] as const).entries()) {
    await shell(host, `ip address add ${hosts[host].address}/24 dev eth0; ip link set eth0 up`);
    await drive(host, 'ensure');
    await shell(
      host,
      `ip link add pod mtu 1450 master holdfast0 up type veth peer eth0 mtu 1450 netns ${nameOf(`pod-${host}`)}`,
    );
    await shell(
      `pod-${host}`,
      `ip address add 10.244.${index}.2/24 dev eth0; ip link set eth0 up; ip route add default via 10.244.${index}.1`,
    );
  }
});

afterAll(async () => {
  for (const space of spaces) {
    await tryCommand(['ip', 'netns', 'delete', nameOf(space)]);
  }
  await rm(folder, { recursive: true });
});

test('pods and hosts reach the pods of another host', async () => {
  expect(await reaches('pod-a', '10.244.1.2')).toBe(true);
  expect(await reaches('pod-b', '10.244.0.2')).toBe(true);
  expect(await reaches('a', '10.244.1.2')).toBe(true);
  expect(await shell('a', 'ip route get 10.96.0.1')).toContain('src 10.244.0.0');
});

test('traffic leaving the pod range is masqueraded, with iptables and with nftables', async () => {
  await shell(
    'a',
    'ip address add 198.51.100.1/24 dev eth0; iptables -A INPUT -d 198.51.100.1 -s 10.244.0.0/16 -j DROP',
  );
  await shell(
    'b',
    'ip address add 198.51.100.2/24 dev eth0; iptables -A INPUT -d 198.51.100.2 -s 10.244.0.0/16 -j DROP',
  );
  expect(await reaches('pod-a', '198.51.100.2')).toBe(true);
  expect(await reaches('pod-b', '198.51.100.1')).toBe(true);
  await shell('a', 'iptables -F INPUT');
});

test.each(['a', 'b'] as const)('the tunnel of host %s takes packets only from the roster', async (host) => {
  const other = host === 'a' ? 'b' : 'a';
  const pod = hosts[host].podRange.replace('0/24', '2');
  // The host's firewall opens the port to all, and the other host sends from an address that is not its roster's.
  await shell('a', 'iptables -I INPUT -p udp --dport 8472 -j ACCEPT');
  await shell(other, 'ip address add 192.0.2.77/24 dev eth0; ip link set holdfast-vxlan type vxlan local 192.0.2.77');
  expect(await reaches(`pod-${other}`, pod)).toBe(false);
  await drive(other, 'ensure');
  expect(await reaches(`pod-${other}`, pod)).toBe(true);
  await shell(other, 'ip address delete 192.0.2.77/24 dev eth0');
  await shell('a', 'iptables -F INPUT');
});

test.each(['a', 'b'] as const)(
  "a pod of host %s does not reach a tunnel's port under its host's address",
  async (host) => {
    const other = host === 'a' ? 'b' : 'a';
    const rule = `PREROUTING -s ${hosts[host].podRange} -p udp --dport 8472`;
    await shell(other, `iptables -t raw -A ${rule}`);
    const send = `const socket = dgram.createSocket('udp4'); socket.send('x', 8472, '${hosts[other].address}', () => socket.close())`;
    await shell(`pod-${host}`, `${process.execPath} -e "${send}"`);
    expect(await shell(other, `iptables-save -c -t raw; iptables -t raw -D ${rule}`)).toMatch(
      /^\[1:\d+\] -A PREROUTING/m,
    );
  },
);

test.each([
  ['a last rule that rejects', 'iptables -A $chain -j REJECT --reject-with icmp-host-prohibited'],
  [
    'a chain that only rejects',
    'iptables -N no-$chain; iptables -A no-$chain -j REJECT --reject-with icmp-host-prohibited; iptables -A $chain -j no-$chain',
  ],
  ['a policy of DROP', 'iptables -P $chain DROP'],
])("pod traffic passes %s, and neither the host's other rules nor its other ports", async (_, close) => {
  onTestFinished(async () => {
    await shell('a', 'iptables -P INPUT ACCEPT; iptables -F; iptables -X');
    await drive('a', 'ensure');
  });
  await shell(
    'a',
    `iptables -F; iptables -A INPUT -p tcp --dport 10250 -j DROP
     for chain in INPUT FORWARD; do ${close}; done; iptables -A FORWARD -j HOLDFAST-FORWARD`,
  );
  expect(await shell('a', 'iptables -S')).not.toContain('HOLDFAST-INPUT');
  await drive('a', 'ensure');
  expect(await reaches('pod-b', '10.244.0.2')).toBe(true);
  // Nothing listens, so a port that is let in refuses.
  const knock = `Promise.all([6443, 10250, 22].map((port) => new Promise((resolve) => {
    net.connect({ port, host: '10.244.0.1', signal: AbortSignal.timeout(1500) }).on('error', ({ code }) => resolve(code === 'ECONNREFUSED'));
  }))).then((open) => console.log(open.join()))`;
  const knocks = (['pod-a', 'pod-b'] as const).map((pod) => shell(pod, `${process.execPath} -e "${knock}"`));
  expect((await Promise.all(knocks)).map((text) => text.trim())).toEqual(['true,false,false', 'true,false,false']);
  expect(await drive('a', 'ensure')).toEqual([]);
});

test('a second pass changes nothing', async () => {
  expect([await drive('a', 'ensure'), await drive('b', 'ensure')]).toEqual([[], []]);
});

test('a deleted tunnel, flushed rules and forwarding switched off are repaired', async () => {
  await shell('a', 'ip link delete holdfast-vxlan; iptables -F; echo 0 > /proc/sys/net/ipv4/ip_forward');
  await drive('a', 'ensure');
  expect(await reaches('pod-b', '10.244.0.2')).toBe(true);
});

test("routes follow a host's new address", async () => {
  await shell('b', 'ip address delete 192.0.2.2/24 dev eth0; ip address add 192.0.2.9/24 dev eth0');
  hosts.b.address = '192.0.2.9';
  await drive('b', 'ensure');
  await drive('a', 'ensure');
  expect(await reaches('pod-a', '10.244.1.2')).toBe(true);
});

test('the tunnel works between IPv6 addresses too', async () => {
  for (const [index, host] of (['a', 'b'] as const).entries()) {
    hosts[host].address = `fd00:6440::${index + 1}`;
    await shell(host, `ip link set eth0 mtu 1520; ip address add ${hosts[host].address}/64 dev eth0 nodad`);
  }
  await Promise.all([drive('a', 'ensure'), drive('b', 'ensure')]);
  expect(await reaches('pod-a', '10.244.1.2')).toBe(true);
  expect([await drive('a', 'ensure'), await drive('b', 'ensure')]).toEqual([[], []]);
});

test('removal leaves the links and rules that were there before', async () => {
  await shell('a', 'iptables -P INPUT DROP; ip6tables -P INPUT DROP');
  await drive('a', 'ensure');
  await shell('a', 'iptables -P INPUT ACCEPT; ip6tables -P INPUT ACCEPT');
  await drive('a', 'remove');
  await drive('b', 'remove');
  expect(await shell('a', LIST_RULES)).toBe(rulesBefore);
  expect(await shell('b', 'ip link; nft list tables')).not.toMatch(/holdfast(0|-vxlan|\n)/);
});

test('a hosts file that is a bind mount is written through, and keeps its other lines', async () => {
  const original = '127.0.0.1 localhost\n10.9.9.9 printer\n';
  await writeFile(join(folder, 'source'), original);
  await writeFile(join(folder, 'hosts'), '');
  const onMount = (action: string): Promise<string> =>
    shell('a', `cd ${folder}; mount --bind source hosts; ${process.execPath} driver.mjs ${action} ${folder}/hosts`);
  await onMount('write-hosts');
  expect(await readFile(join(folder, 'source'), 'utf8')).toMatch(/printer\n.*\n192\.0\.2\.1 one\.internal/);
  await onMount('remove-hosts');
  expect(await readFile(join(folder, 'source'), 'utf8')).toBe(original);
});
