import { expect, onTestFinished, test, vi } from 'vitest';
import { Watched } from '../../base/tasks.ts';
import { MINUTE } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { start } from './part.ts';

const items = vi.hoisted(() => new Map<string, object>());
vi.mock('./definitions.ts', () => ({ ownershipOf: async () => 'own' }));
vi.mock('../../base/clients/kubernetes-watch.ts', () => ({
  Mirror: class {
    items = items;
    subscribe = () => () => {};
    run = (signal: AbortSignal) => new Promise((resolve) => signal.addEventListener('abort', resolve));
  },
}));

test('a chart that nobody runs is warned of after six minutes, though nothing changes, and until it is run', async () => {
  vi.useFakeTimers();
  const ended = new AbortController();
  onTestFinished(() => {
    ended.abort();
    vi.useRealTimers();
  });
  const problems = new Map<string, { message: string } | undefined>();
  const context = {
    problems,
    config: new Watched({ charts: { enabled: true } }),
    agreed: new Watched([]),
    leading: new Watched(true),
    ready: new Watched(new Set(['balancer'])),
    node: new Watched({ registered: true }),
  } as unknown as NodeContext;
  const metadata = { namespace: 'default', name: 'web', generation: 2 };
  items.set('web', { metadata, status: { state: 'Deployed', observedGeneration: 1 } });
  (await start(context)).tasks?.[0]?.(ended.signal).catch(() => {});
  const after = async (minutes: number): Promise<string | undefined> => {
    await vi.advanceTimersByTimeAsync(minutes * MINUTE);
    return problems.get('charts-waiting')?.message;
  };
  expect(await after(5)).toBeUndefined();
  expect(await after(3)).toMatch(/to be run: default\/web$/);
  items.set('web', { metadata, status: { state: 'Deployed', observedGeneration: 2 } });
  expect(await after(2)).toBeUndefined();
});
