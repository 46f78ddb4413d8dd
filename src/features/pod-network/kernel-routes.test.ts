import { expect, test } from 'vitest';
import { type TunnelTables, tableChanges } from './kernel-routes.ts';
import { endpointsOf, type PodNetworkPlan, podMtu, routablePeers } from './plan.ts';

const peer = { address: '192.0.2.2', podRange: '10.244.1.0/24' };
const plan: PodNetworkPlan = {
  address: '192.0.2.1',
  podRange: '10.244.0.0/24',
  clusterRange: '10.244.0.0/16',
  serviceRange: '10.96.0.0/12',
  mtu: 1450,
  tunnelPort: 8472,
  peers: [peer],
};
const settled: TunnelTables = {
  routes: [{ dst: '10.96.0.0/12' }, { dst: '10.244.1.0/24', gateway: '10.244.1.0' }],
  neighbours: [{ dst: '10.244.1.0', lladdr: '02:68:0a:f4:01:00' }],
  forwarding: [{ mac: '02:68:0a:f4:01:00', dst: '192.0.2.2' }],
};

test('settled tables need no command', () => {
  expect(tableChanges(plan, settled)).toEqual({ ip: [], bridge: [] });
});

test("a peer's new address changes one entry, and no route", () => {
  expect(tableChanges({ ...plan, peers: [{ ...peer, address: '192.0.2.9' }] }, settled)).toEqual({
    ip: [],
    bridge: ['fdb replace 02:68:0a:f4:01:00 dev holdfast-vxlan dst 192.0.2.9 self permanent'],
  });
});

test('a removed peer leaves nothing behind', () => {
  const { ip, bridge } = tableChanges({ ...plan, peers: [] }, settled);
  expect([...ip, ...bridge].map((line) => line.split(' dev ')[0])).toEqual([
    'route delete 10.244.1.0/24',
    'neighbour delete 10.244.1.0',
    'fdb delete 02:68:0a:f4:01:00',
  ]);
});

test.each([
  { podRange: '0.0.0.0/0' },
  { podRange: '192.168.0.0/24' },
  { podRange: '10.244.0.0/24' },
  { podRange: '10.244.2.0/23' },
  { podRange: '10.244.2.7/24' },
  { podRange: '10.244.2.0/24\nlink delete eth0' },
  { address: '192.0.2.3 dev lo' },
  { address: 'fd00::3' },
])('a peer with %o is not routed', (odd) => {
  expect(routablePeers({ ...plan, peers: [{ ...peer, ...odd }, peer] })).toEqual([peer]);
});

test('the MTU leaves room for the outer headers of either family', () => {
  expect([podMtu(1500, '192.0.2.1'), podMtu(9000, 'fd00::1')]).toEqual([1450, 8930]);
});

test('an IPv6 pod range is refused by name', () => {
  expect(() => endpointsOf('fd00::/64')).toThrow('needs IPv4 ranges');
});
