import { expect, it } from 'vitest';
import { ControllerManagerWatch } from './controller-manager.ts';

/** In seconds: when we look, by our clock, and when the Lease was renewed and acquired, by its holder's. */
type Look = readonly [at: number, renewed: number, acquired?: number, holder?: string];

async function mayEvict(looks: readonly Look[], leaving: string[] = []): Promise<boolean[]> {
  const date = (seconds: number): string => new Date(seconds * 1000).toISOString();
  let now = 0;
  let lease: unknown;
  const watch = new ControllerManagerWatch({ find: async <T>() => lease as T }, () => now);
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
  ['renewed at some time in the last minute', [60, 62], []],
])('allows no eviction under a controller manager that %s', async (_, second, leaving) => {
  expect(await mayEvict([first, second], leaving)).toEqual([false, false]);
});

it('allows evictions where there is no election', async () => {
  expect(await new ControllerManagerWatch({ find: async () => undefined }).whyNotNow([])).toBeUndefined();
});
