import { expect, test } from 'vitest';
import { parseSources } from '../../runtime/config/load.ts';
import { isLastResort, servesApi } from './fitness.ts';
import { whyUnusable } from './usable.ts';

const site = {
  isOwn: false,
  networks: ['192.0.2.11/24'],
  routers: ['192.0.2.1'],
  members: [{ name: 'worker1', address: '192.0.2.21' }],
  podRange: '10.244.0.0/16',
  serviceRange: '10.96.0.0/16',
};

test.each([
  ['192.0.2.21', 'belongs to the node worker1'],
  ['192.0.2.1', "is the router's"],
  ['192.0.2.0', 'first or last'],
  ['192.0.2.255', 'first or last'],
  ['10.96.0.1', 'Service range'],
  ['10.244.1.1', 'pod range'],
  ['198.51.100.10', "none of this host's networks (192.0.2.11/24)"],
])('%s is not taken', (address, why) => {
  expect(whyUnusable(address, site)).toContain(why);
});

test("a free address on the link is usable, unless it is the host's own", () => {
  expect(whyUnusable('192.0.2.10', site)).toBeUndefined();
  expect(whyUnusable('192.0.2.10', { ...site, isOwn: true })).toContain('own addresses');
});

test.each([
  ['192.0.2.10/24', 'no port or prefix length'],
  ['https://192.0.2.10:6443', 'no port or prefix length'],
  ['[192.0.2.10]', 'one IPv4 address'],
  ['2001:db8::10', 'one IPv4 address'],
  ['127.0.0.2', 'loopback'],
  ['192.0.2.11', 'node.address too'],
])('the config refuses %s, with its line', async (value, why) => {
  const text = `node: {address: 192.0.2.11}\napi:\n  virtualAddress: ${value}\n`;
  await expect(parseSources([{ name: 'config.yaml', text }])).rejects.toThrow(new RegExp(`config.yaml:3.*${why}`));
});

test('an API that is unready keeps the address through an election, and one that stops or is frozen does not', () => {
  expect([servesApi('unready', 1000), servesApi('unready', 3000)]).toEqual([true, false]);
  expect([servesApi('stopping', 0), servesApi('unreachable', 0)]).toEqual([false, false]);
});

test('with no API, a server holds the address only if it sees that most servers have none', () => {
  const stopped = { name: 'b', condition: 'unreachable', reason: 'connect ECONNREFUSED 192.0.2.12:6443' } as const;
  const silent = { name: 'c', condition: 'unreachable', reason: 'no sign of life for 1400 ms' } as const;
  expect(isLastResort([stopped, silent], ['b'])).toBe(true);
  expect(isLastResort([stopped, { name: 'c', condition: 'ready' }], ['b', 'c'])).toBe(false);
  expect(isLastResort([stopped, silent], ['c']), 'a firewall may refuse too').toBe(false);
  expect(isLastResort([{ ...silent, name: 'b' }, silent], ['b', 'c'])).toBe(false);
  expect(isLastResort([silent], ['c'])).toBe(false);
});
