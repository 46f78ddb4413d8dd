import { expect, test, vi } from 'vitest';
import { claimOf } from '../../runtime/disruption.ts';
import type { LockApi } from '../../runtime/disruption-turn.ts';
import { FinalRefusal } from '../../runtime/routes/call.ts';
import { type Asker, inTurn, type Standing, takesTurn } from './turn.ts';

const worker: Standing = { role: 'worker', begun: false, serving: true, etcd: undefined };
const server: Standing = { ...worker, role: 'server', etcd: 'in-quorum' };

test.each<[string, Asker, Standing]>([
  ['a worker in service', 'operator', worker],
  ['a voter', 'operator', server],
  ['a voter whose Node is not Ready', 'operator', { ...server, serving: false }],
  ['a voter that is being reset', 'reset', server],
])('removing %s takes its turn', (_, asker, standing) => {
  expect(takesTurn(asker, standing)).toBe(true);
});

test.each<[string, Asker, Standing]>([
  ['a dead worker', 'operator', { ...worker, serving: false }],
  ['a silent server', 'operator', { ...server, serving: false, etcd: undefined }],
  ['a server whose etcd is down', 'operator', { ...server, etcd: 'down' }],
  ['a learner', 'reset', { ...server, etcd: 'learner' }],
  ['a worker that is being reset', 'reset', worker],
  ['a node whose join has expired', 'holdfast', server],
  ['a node whose removal was cut short', 'operator', { ...server, begun: true }],
])('removing %s never waits', (_, asker, standing) => {
  expect(takesTurn(asker, standing)).toBe(false);
});

/** An API in which a roll-out holds the lock, and is at work on worker1. */
function busyApi(): LockApi {
  const holder = claimOf('id', { purpose: 'roll-out', server: 'server1', nodes: ['worker1'] });
  const lease = { metadata: { annotations: { 'holdfast.dev/disruption': JSON.stringify({ holder }) } } };
  const pools = [{ status: { nodes: [{ name: 'worker1', state: 'Draining' }] } }];
  return { find: async () => lease, list: async () => pools, replace: async () => lease } as unknown as LockApi;
}

test('behind a roll-out nothing is begun, and the refusal names it and is final', async () => {
  const work = vi.fn(async () => {});
  const error = await inTurn(busyApi(), { server: 'server1', nodes: ['worker2'], wait: 0 }, work).catch((each) => each);
  expect(error.message).toContain('the roll-out on worker1');
  expect(error).toBeInstanceOf(FinalRefusal);
  expect(work).not.toHaveBeenCalled();
});

test('the node on which the roll-out is stuck is removed at once', async () => {
  expect(await inTurn(busyApi(), { server: 'server1', nodes: ['worker1'], wait: 0 }, async () => 'done')).toBe('done');
});
