import { expect, test, vi } from 'vitest';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { Watched } from '../../base/tasks.ts';
import { Problems } from '../../model/problems.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { watchStanding } from './watch-standing.ts';

const readBalancerState = vi.hoisted(() => vi.fn(async (): Promise<object> => ({ servers: [] })));
vi.mock('../balancer/state.ts', () => ({ readBalancerState }));

function worker() {
  const problems = new Problems();
  const context = {
    node: new Watched({ name: 'worker1', registered: true }),
    cluster: new Watched({ network: 'builtin' }),
    ready: new Watched(new Set(['balancer'])),
    states: new Watched([]),
    programs: new Watched([]),
    members: { servers: [], list: [] },
    problems,
    use: () => ({ members: () => [] }),
  } as unknown as NodeContext;
  const find = vi.fn();
  const { look } = watchStanding(context, { find } as unknown as Kubernetes);
  return { problems, find, look };
}

test('a NotReady Node is not cleared by a request that fails, but by one that finds it Ready', async () => {
  const { problems, find, look } = worker();
  const nodeThatIs = (status: string) => ({ status: { conditions: [{ type: 'Ready', status }] } });
  const isCalledNotReady = async (): Promise<boolean> => {
    await look();
    return problems.list.some(({ id }) => id === 'node-not-ready');
  };

  find.mockResolvedValue(nodeThatIs('False'));
  expect(await isCalledNotReady()).toBe(true);
  find.mockRejectedValue(new Error('the connection was reset'));
  expect(await isCalledNotReady()).toBe(true);
  find.mockResolvedValue(nodeThatIs('True'));
  expect(await isCalledNotReady()).toBe(false);
});

test.each([
  [3000, false],
  [9000, true],
])('with no server ready for %i ms, the first look finds the API lost: %s', async (noneReadyFor, isLost) => {
  const { problems, find, look } = worker();
  const servers = [{ name: 'server1', condition: 'unready', reason: 'etcd failed' }];
  readBalancerState.mockResolvedValueOnce({ servers, noneReadyFor });
  find.mockReturnValue(new Promise(() => {}));
  await look();
  expect(problems.list.some(({ id }) => id === 'api-unreachable')).toBe(isLost);
});
