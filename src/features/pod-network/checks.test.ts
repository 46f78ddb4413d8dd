import { expect, test } from 'vitest';
import { clusterSettingsOf, configSchema } from '../../model/config/schema.ts';
import type { Obstacle, Subject } from '../../runtime/checks/preflight.ts';
import { judgeFirewalls } from './checks/firewall.ts';
import { type Firewall, readNftRuleset } from './checks/firewall-listings.ts';
import { judgeNeighbours, judgeRoutes, parseRoutes } from './checks/ranges.ts';

function subjectOf(settings: object = {}, more: Partial<Subject> = {}): Subject {
  const config = configSchema.parse(settings);
  return { role: 'server', config, cluster: clusterSettingsOf(config), ...more };
}

const told = (problems: Obstacle[]): string =>
  problems.map(({ severity, message, fix }) => `${severity}: ${message} | ${fix}`).join('\n');

const server = subjectOf();
const firewall = (
  name: Firewall['name'],
  allowed: string,
  trusted = 'interfaces: holdfast-vxlan holdfast0',
): Obstacle[] =>
  judgeFirewalls(
    {
      firewalls: [name === 'firewalld' ? { name, allowed, forPods: [trusted] } : { name, allowed }],
      network: '192.0.2.0/24',
    },
    server,
  );
function nftables(hook: string, policy: string, ...rules: string[]): Obstacle[] {
  const lines = [`type filter hook ${hook} priority filter; policy ${policy};`, ...rules];
  const found = readNftRuleset(`table inet filter {\n\tchain ${hook} {\n\t\t${lines.join('\n\t\t')}\n\t}\n}\n`);
  return judgeFirewalls({ firewalls: found ? [found] : [], network: '192.0.2.0/24' }, server);
}
const OPEN_UFW = '2380:10250/tcp ALLOW Anywhere\n6440:8472/udp ALLOW Anywhere';
const OPEN_ZONE = 'ports: 2380-10250/tcp 6440-8472/udp';
const route = (range: string, link = 'eth0', subject = server): Obstacle[] => judgeRoutes([{ range, link }], subject);

test.each<[Obstacle[], RegExp]>([
  [route('10.244.7.0/24'), /^failure: podRange .* on eth0/],
  [route('10.0.0.0/8', 'tun0'), /^warning: podRange.*\nwarning: serviceRange/],
  [firewall('ufw', '6440/tcp ALLOW'), /for 6446\/tcp.*ufw allow/],
  [firewall('firewalld', ''), /8472\/udp; do .*source address=192.0.2.0\/24 /],
  [firewall('ufw', '2380,6440:10250/tcp ALLOW\n6440:6453/udp ALLOW\n8472/udp DENY'), /no rule for 8472\/udp/],
  [firewall('ufw', `6446 DENY Anywhere\n${OPEN_UFW}`), /no rule for 6446\/tcp, 6446\/udp \|/],
  [firewall('ufw', OPEN_UFW.replace('ALLOW', 'ALLOW OUT')), /no rule for 6440\/tcp/],
  [firewall('ufw', OPEN_UFW.replace('udp', 'udp (v6)')), /no rule for 6446\/udp/],
  [firewall('firewalld', OPEN_ZONE, 'interfaces:\nsources:'), /no rule for traffic from pods .*--zone=trusted/],
  [firewall('firewalld', `${OPEN_ZONE}\nrule port port="6443" protocol="tcp" reject`), /no rule for 6443\/tcp \|/],
  [
    firewall('iptables', '-A INPUT -j REJECT\n-A INPUT -p tcp -m tcp --dport 6440 -j ACCEPT'),
    /no rule for 6440\/tcp.*iptables -I INPUT -s 192.0.2.0\/24/,
  ],
  [nftables('forward', 'drop'), /nftables is on, and has no rule for traffic from pods/],
  [nftables('input', 'accept', 'tcp dport { 22, 6440 } accept', 'reject'), /no rule for 6446\/tcp/],
  [
    judgeRoutes([{ range: '0.0.0.0/0', link: 'eth0', gateways: ['10.96.0.1'] }], server),
    /^failure: .*gateway 10.96.0.1/,
  ],
  [
    judgeNeighbours([{ role: 'name server', address: '10.96.0.2' }], server),
    /^failure: serviceRange .*name server 10.96.0.2/,
  ],
  [judgeNeighbours([{ role: 'proxy', address: '10.244.9.9' }], server), /^failure: podRange .*proxy/],
])('problem %#', (problems, expected) => {
  expect(told(problems)).toMatch(expected);
});

test.each<[string, Obstacle[]]>([
  ["firewalld's ranges", firewall('firewalld', '2380/tcp 6440-10250/tcp 6440-8472/udp\n')],
  ["ufw's ranges", firewall('ufw', '2380,6440:10250/tcp ALLOW\n6440:8472/udp ALLOW')],
  [
    "firewalld's rules for a source",
    firewall(
      'firewalld',
      'ports: 2380-10250/tcp\nrule source address="192.0.2.0/24" port port="6446-8472" protocol="udp" accept',
    ),
  ],
  ['a trusted pod range', firewall('firewalld', OPEN_ZONE, 'sources: 10.244.0.0/16')],
  ["ufw's refusal of a stranger", firewall('ufw', `Anywhere DENY 203.0.113.9\n${OPEN_UFW}`)],
  ["ufw's rule for the nodes' network", firewall('ufw', 'Anywhere ALLOW 192.0.2.0/24')],
  ["iptables' rule for the nodes' network", firewall('iptables', '-P INPUT DROP\n-A INPUT -s 192.0.2.0/24 -j ACCEPT')],
  ['an open nftables chain', nftables('input', 'accept', 'tcp dport 23 drop')],
  [
    'an nftables chain that names the links',
    nftables('forward', 'drop', 'iifname { "holdfast0", "holdfast-vxlan" } accept'),
  ],
  ['our own routes', route('10.244.1.0/24', 'holdfast-vxlan')],
  ["a VPN's half of the default route", route('0.0.0.0/1', 'tun0')],
  ["a running CNI's routes", route('10.244.1.0/24', 'cilium_host', subjectOf({ network: 'none' }, { resuming: true }))],
])('%s is no problem', (_, problems) => {
  expect(problems).toEqual([]);
});

test.each(['ufw', 'firewalld'] as const)(
  'the advice for %s opens only the API to all, and trusts no source as a pod',
  (name) => {
    const fix = firewall(name, '')[0]?.fix ?? '';
    expect(fix.match(/(ufw allow |--add-port=)(\d+|\$port)/g)).toEqual([expect.stringContaining('6443')]);
    expect(fix).not.toContain(server.cluster.podRange);
  },
);

test("the kernel's tables of routes are read", () => {
  const routes = [
    { dst: 'default', nexthops: [{ gateway: '192.0.2.1', dev: 'eth0' }] },
    { type: 'local', dst: '192.0.2.9', dev: 'eth0', table: 'local' },
    { type: 'broadcast', dst: '192.0.2.255', dev: 'eth0', table: 'local' },
  ];
  expect(parseRoutes(JSON.stringify(routes))).toEqual([
    { link: 'eth0', range: '0.0.0.0/0', gateways: ['192.0.2.1'] },
    { link: 'eth0', range: '192.0.2.9/32', gateways: [] },
  ]);
});
