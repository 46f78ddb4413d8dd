import { X509Certificate } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { beat, callFrom, hostNamed, memoryRegistrar, renewalOf } from '../../../test/support/memory-registrar.ts';
import { HOUR, MINUTE } from '../../base/time.ts';
import { keyGroupOf, publicKeyOf } from '../../base/x509/keys.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Member } from '../../runtime/members.ts';
import type { Order } from '../../runtime/pki/sign.ts';
import { strikeFromRoster } from '../../runtime/revocation.ts';
import { findInRoster, removeFromRoster } from '../../runtime/roster.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { type Registrar, registrarOf, renewMember } from './signing.ts';

vi.mock('../../runtime/pki/authorities.ts', async (original) => {
  const { selfSigned, sign } = await import('../../runtime/pki/sign.ts');
  const authority = selfSigned('test');
  return { ...(await original<object>()), issue: async (order: Order) => sign(order, authority) };
});

const worker = hostNamed('worker1', '192.0.2.11');
const neighbour = hostNamed('worker2', '192.0.2.12');

async function renew(registrar: Registrar, host: Member, from: Member = host) {
  return (await renewMember(registrar, await renewalOf(host), callFrom(from))).certificates;
}

test("a member's leaves carry its key's group, and the daemon's is for the key that it proved", async () => {
  const certificates = await renew(await memoryRegistrar([worker]), worker);
  expect(publicKeyOf(certificates.daemon)).toBe(worker.publicKey);
  const { subject } = new X509Certificate(certificates['kubelet-client']);
  expect(subject).toContain('CN=system:node:worker1');
  expect(subject).toContain(keyGroupOf(worker.publicKey));
});

test("nothing is signed in another member's name", async () => {
  await expect(renew(await memoryRegistrar([worker, neighbour]), worker, neighbour)).rejects.toThrow(Refusal);
});

test('only a revoked key is told that it was removed, and a deleted roster is no such word', async () => {
  const registrar = await memoryRegistrar([worker]);
  await removeFromRoster(registrar.api, worker);
  const error = await renew(registrar, worker).catch((thrown: unknown) => thrown);
  expect(String(error)).toContain('no record of its removal');
  expect(error).not.toBeInstanceOf(Refusal);
  await strikeFromRoster(registrar.api, worker);
  await expect(renew(registrar, worker)).rejects.toThrow(Refusal);
});

test('a node that moved gets its new address signed and listed, if it calls from there', async () => {
  const registrar = await memoryRegistrar([worker]);
  const moved = { ...worker, address: '192.0.2.99', generation: 2 };
  await expect(renew(registrar, moved, worker)).rejects.toThrow('its request came from 192.0.2.11');
  expect(await findInRoster(registrar.api, 'worker1')).toEqual(worker);
  const certificates = await renew(registrar, moved);
  expect(new X509Certificate(certificates['kubelet-server']).checkIP(moved.address)).toBe(moved.address);
  expect(await findInRoster(registrar.api, 'worker1')).toEqual(moved);
});

test.each(['127.0.0.1', '10.244.0.7', '10.96.0.1'])('%s is never signed as the address of a node', async (address) => {
  await expect(renew(await memoryRegistrar([worker]), { ...worker, address })).rejects.toThrow("cannot be a node's");
});

test("another node's address is free only once that node is silent", async () => {
  const registrar = await memoryRegistrar([worker, neighbour]);
  const moved = { ...worker, address: neighbour.address };
  await beat(registrar, 'worker2');
  await expect(renew(registrar, moved)).rejects.toThrow('the address of worker2, which is alive');
  await beat(registrar, 'worker2', Date.now() - MINUTE);
  await expect(renew(registrar, moved)).resolves.toHaveProperty('daemon');
});

test('a member with a wrong clock gets nothing', async () => {
  const request = { ...(await renewalOf(worker)), time: Date.now() + 3 * HOUR };
  await expect(renewMember(await memoryRegistrar([worker]), request, callFrom(worker))).rejects.toThrow('the clock of');
});

test('a server that was removed signs nothing', () => {
  const context = { node: { value: { name: 'server1', retired: 'it was removed' } } } as NodeContext;
  expect(() => registrarOf(context)).toThrow('server1 no longer serves: it was removed');
});
