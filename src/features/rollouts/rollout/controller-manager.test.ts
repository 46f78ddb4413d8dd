import { expect, it } from 'vitest';
import { HOST_NAME_ANNOTATION, ROLE_LABELS } from '../../../runtime/nodes.ts';
import { ControllerManagerWatch } from './controller-manager.ts';

/** In seconds: when we look, by our clock, and when the Lease was renewed and acquired, by its holder's. */
type Look = readonly [at: number, renewed: number, acquired?: number, holder?: string];

const labels = { [ROLE_LABELS.server]: '' };
const NODES: Record<string, unknown> = {
  server1: { metadata: { labels } },
  renamed: { metadata: { labels, annotations: { [HOST_NAME_ANNOTATION]: 'Rack7' } } },
  worker1: { metadata: {} },
};

/** Answers by the last part of the path. */
function apiWith(objects: () => Record<string, unknown>): { find<T>(path: string): Promise<T> } {
  return { find: async <T>(path: string) => ({ ...NODES, ...objects() })[path.replace(/.*\//, '')] as T };
}

async function mayEvict(looks: readonly Look[], leaving: string[] = []): Promise<boolean[]> {
  const date = (seconds: number): string => new Date(seconds * 1000).toISOString();
  let now = 0;
  let lease: unknown;
  const watch = new ControllerManagerWatch(
    apiWith(() => ({ 'kube-controller-manager': lease })),
    () => now,
  );
  const answers: boolean[] = [];
  for (const [at, renewed, acquired = 0, holderIdentity = 'server1_7f3a'] of looks) {
    now = at * 1000;
    lease = { spec: { holderIdentity, acquireTime: date(acquired), renewTime: date(renewed) } };
    answers.push((await watch.whyNotNow(leaving)) === undefined);
  }
  return answers;
}

const first: Look = [0, 60];

it('does not trust a Lease that was renewed just before a quick restart', async () => {
  const justNow = Date.now() / 1000;
  expect(await mayEvict([0, 1, 3].map((at) => [at, justNow]))).toEqual([false, false, false]);
});

it("allows evictions from a renewal until two are missed, whatever the holder's clock says", async () => {
  expect(await mayEvict([first, [1, 62], [2, 62], [5, 62]])).toEqual([false, true, true, false]);
});

it.each<[string, Look, string[]]>([
  ['has just started', [1, 77, 76], []],
  ['has stepped down', [1, 62, 0, ''], []],
  ['is about to go down', [1, 62], ['server1']],
  ['is about to go down with a node that is not named as its host is', [1, 62, 0, 'Rack7_7f3a'], ['renamed']],
  ['is about to go down with a host that has capitals in its name', [1, 62, 0, 'Server1_7f3a'], ['server1']],
  ['renewed at some time in the last minute', [60, 62], []],
])('allows no eviction under a controller manager that %s', async (_, second, leaving) => {
  expect(await mayEvict([first, second], leaving)).toEqual([false, false]);
});

it('allows evictions while other nodes than the leader go down', async () => {
  expect(await mayEvict([first, [1, 62]], ['renamed', 'worker1'])).toEqual([false, true]);
});

it.each([
  ['True', 'worker1', true],
  ['False', 'worker1', false],
  ['True', 'server1', false],
])('without an election, health %s and %s about to go down allow evictions: %s', async (status, leaving, allowed) => {
  const api = apiWith(() => ({ 'controller-manager': { conditions: [{ type: 'Healthy', status }] } }));
  expect((await new ControllerManagerWatch(api).whyNotNow([leaving])) === undefined).toBe(allowed);
});
