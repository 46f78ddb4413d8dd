import { expect, test, vi } from 'vitest';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { MemberBook } from '../../runtime/members.ts';
import type { ClusterRecord } from '../../runtime/state.ts';
import type { Removal } from './record.ts';
import { type Remover, removeNode } from './remove.ts';
import { closeRemovals } from './upkeep.ts';

const worker = { name: 'worker1', role: 'worker', publicKey: 'bmV3' };

vi.mock('./identity.ts', () => ({ identify: async () => worker }));

/** The cluster has `worker`, and every write to its API is listed. */
function remover(writes: string[]): Remover {
  const write = async (path: string): Promise<void> => void writes.push(path);
  const api = { find: async () => undefined, apply: write, remove: write } as unknown as Kubernetes;
  const members = { find: () => worker } as unknown as MemberBook;
  return { name: 'server1', api, members, cluster: {} as ClusterRecord };
}

test('a removal that names a key leaves a successor of the same name alone', async () => {
  const writes: string[] = [];
  const request = { name: 'worker1', publicKey: 'b2xk', because: 'it was dead', requestedBy: 'holdfast' };
  await expect(removeNode(remover(writes), request)).rejects.toThrow('no node named worker1');
  expect(writes).toEqual([]);
});

test('a record stays until the gossip key has changed behind a node that is no longer known', async () => {
  const writes: string[] = [];
  const rotate = vi.fn(async () => {});
  const known: Removal = { ...worker, format: '1', because: '', requestedBy: '', stage: 'removed' };
  const gone = { ...known, publicKey: 'b2xk' };
  await closeRemovals(remover(writes), [known, { ...gone, stage: 'begun' }], rotate);
  expect(rotate).not.toHaveBeenCalled();
  await expect(closeRemovals(remover(writes), [gone], () => Promise.reject(new Error('no')))).rejects.toThrow('no');
  expect(writes).toEqual([]);
  await closeRemovals(remover(writes), [gone], rotate);
  expect([rotate.mock.calls.length, writes.length]).toEqual([1, 1]);
});
