import { expect, test } from 'vitest';
import type { LinkAddress } from '../../base/addresses.ts';
import {
  type AddressMemory,
  candidatesOf,
  LAST_GRACE,
  LONG_GRACE,
  leaving,
  SHORT_GRACE,
  type Situation,
  settledAt,
} from './choice.ts';

const on = (link: string, address: string): LinkAddress => ({ link, address, network: `${address}/24` });
const home = on('eth0', '192.0.2.12');
const second = on('eth1', '198.51.100.12');
const floating = on('eth0', '192.0.2.100');
const blank: AddressMemory = { places: [], others: [] };
const memory = settledAt(blank, home, [home, second, floating]);

function choices(offered: LinkAddress[], more: Partial<Situation> = {}): unknown[] {
  const situation = { address: home.address, held: false, memory, offered, alone: false, ...more };
  return candidatesOf(situation).map(({ address, grace, needs }) => [address, grace, needs]);
}

test('a node that has its address, or is offered only another family, has nowhere to go', () => {
  expect(choices([home, second, on('eth0', '192.0.2.13')], { held: true })).toEqual([]);
  expect(choices([on('eth0', 'fd00::12')])).toEqual([]);
});

test('the address of another link must reach the cluster, which a lone node never can', () => {
  expect(choices([second])).toEqual([[second.address, LONG_GRACE, 'reach']]);
  expect(choices([on('tun0', '203.0.113.12')])).toEqual([['203.0.113.12', LONG_GRACE, 'reach']]);
  expect(choices([second], { alone: true })).toEqual([]);
  expect(choices([second], { alone: true, memory: blank })).toEqual([]);
});

test('a replacement on the same link comes first and soon, unlike an address that was there before', () => {
  expect(choices([second, floating, on('eth0', '192.0.2.13')])).toEqual([
    ['192.0.2.13', SHORT_GRACE, 'nothing'],
    [floating.address, LONG_GRACE, 'reach'],
    [second.address, LONG_GRACE, 'reach'],
    [floating.address, LAST_GRACE, 'nothing'],
  ]);
  expect(choices([{ ...floating, network: `${floating.address}/32` }])).toEqual([]);
});

test('a replacement in another network is taken unanswered only when no address has reached the cluster', () => {
  const renumbered = on('eth0', '203.0.113.12');
  expect(choices([second, renumbered])).toEqual([
    [renumbered.address, LONG_GRACE, 'reach'],
    [second.address, LONG_GRACE, 'reach'],
    [renumbered.address, LAST_GRACE, 'nothing'],
  ]);
  expect(choices([renumbered], { alone: true })).toEqual([[renumbered.address, LONG_GRACE, 'nothing']]);
});

test('where the link is not known or has been renamed, the same network stands for it', () => {
  const offered = [second, on('ens3', '192.0.2.13')];
  expect(choices(offered, { memory: blank })[0]).toEqual(['192.0.2.13', SHORT_GRACE, 'nothing']);
  expect(choices(offered).at(-1)).toEqual(['192.0.2.13', LAST_GRACE, 'nothing']);
  expect(choices([second], { memory: blank })).toEqual([[second.address, LONG_GRACE, 'reach']]);
});

test('a node goes back to the address that it lost, and then does not return to the stand-in', () => {
  const away = settledAt(leaving(memory, home.address, second), second, [second]);
  const both = [home, second];
  expect(choices(both, { address: second.address, held: true, memory: away })).toEqual([
    [home.address, SHORT_GRACE, 'no-worse'],
  ]);
  expect(choices(both, { held: true, memory: leaving(away, second.address, home) })).toEqual([]);
});

test('an address that a restore gave the node has no past', () => {
  expect(choices([home, second], { address: second.address, held: true })).toEqual([]);
});
