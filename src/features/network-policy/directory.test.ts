import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import { runTasks, untilAborted, Watched } from '../../base/tasks.ts';
import { configSchema } from '../../model/config/schema.ts';
import { MemberBook, membersFile } from '../../runtime/members.ts';
import { Unavailable } from '../../runtime/routes/call.ts';
import type { NodeState } from '../../runtime/state.ts';
import { Directory } from './directory.ts';
import { HOSTS } from './model/random.ts';
import { news } from './news.ts';
import { POLICIES } from './objects.ts';

const policy = {
  metadata: { name: 'closed', namespace: 'shop' },
  spec: { policyTypes: ['Ingress'], ingress: [{ from: [{ podSelector: {} }] }] },
};
const pods = ['a', 'b'].map((nodeName) => ({
  metadata: { name: nodeName, namespace: 'shop', uid: nodeName },
  spec: { nodeName },
}));
const NAMESPACES = { '/api/v1/namespaces': [{ metadata: { name: 'shop' } }] };

/** An API whose watches tell nothing, and which fails for any collection that it is not given. */
function start(
  collections: Record<string, object[]>,
  given: object = {},
): {
  agreed: Watched<readonly string[] | undefined>;
  directory: Directory;
  listed: Set<string>;
  signal: AbortSignal;
} {
  const listed = new Set<string>();
  const api = {
    async *pages(path: string) {
      listed.add(path);
      yield { metadata: { resourceVersion: '1' }, items: collections[path] ?? expect.fail('the API is down') };
    },
    async *events(_: string, { signal }: { signal: AbortSignal }) {
      await untilAborted(signal);
      yield* [];
    },
  } as unknown as Kubernetes;
  const members = new MemberBook(
    membersFile,
    HOSTS.map((host) => ({ ...host, role: 'worker', generation: 0, publicKey: '' })),
  );
  const agreed = new Watched<readonly string[] | undefined>(undefined);
  const directory = new Directory({ api, config: new Watched(configSchema.parse(given)), agreed, members });
  const controller = new AbortController();
  const running = runTasks(controller.signal, [directory.run, ...directory.watches]);
  onTestFinished(() => {
    controller.abort();
    return running;
  });
  return { agreed, directory, listed, signal: controller.signal };
}

test('with no policy, no pod is watched', async () => {
  const { directory, listed, signal } = start({ [POLICIES]: [] });
  expect((await directory.answer('a', undefined, signal)).view).toMatchObject({ enabled: true, policies: 0 });
  expect([...listed]).toEqual([POLICIES]);
});

test('a server says that policy is off only once all have agreed', async () => {
  const { agreed, directory, signal } = start({ [POLICIES]: [] }, { networkPolicy: { enabled: false } });
  const first = directory.answer('a', undefined, signal);
  await setImmediate();
  agreed.set([]);
  const { view, digest } = await first;
  expect(view).toMatchObject({ enabled: true });
  agreed.set(['networkPolicy.enabled: false']);
  expect((await directory.answer('a', digest, signal)).view).toMatchObject({ enabled: false });
});

test('a server that cannot read the policies, or the pods, gives no view at all', async () => {
  const answers = [start({}), start({ [POLICIES]: [policy], ...NAMESPACES })].map(({ directory, signal }) =>
    expect(directory.answer('a', undefined, signal)).rejects.toThrow(Unavailable),
  );
  await Promise.all(answers);
});

test("a node that waits hears of another node's new address", async () => {
  await import('./resolve.ts');
  const { directory, signal } = start({ [POLICIES]: [policy], '/api/v1/pods': pods, ...NAMESPACES });
  const { digest, view } = await directory.answer('a', undefined, signal);
  expect(view?.peers).toEqual([{ addresses: '', pods: ['shop/a'], spans: [] }]);
  const next = directory.answer('a', digest, signal);
  directory.take('b', new Map([['shop/b', '10.244.1.7']]));
  expect((await next).view?.peers[0]?.addresses).toBe('10.244.1.7');
});

test("an upgrade's plan names each policy, unless another pod network has them", async () => {
  const api = { list: async (path: string) => (path === POLICIES ? [policy] : pods) } as unknown as Kubernetes;
  const newsWith = (network: string): Promise<string[]> =>
    news(api, configSchema.parse({}), { cluster: { network } } as NodeState);
  expect(await newsWith('builtin')).toContainEqual(expect.stringMatching(/shop\/closed .* ingress of 2 pods/));
  expect(await newsWith('builtin')).toContainEqual(expect.stringContaining('every pod, selected or not'));
  expect(await newsWith('none')).toEqual([]);
});
