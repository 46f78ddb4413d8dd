import { expect, onTestFinished, test, vi } from 'vitest';
import { runTasks, Trigger, Watched } from '../../base/tasks.ts';
import { configSchema } from '../../model/config/schema.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { agreeingOnSwitches } from './agreement.ts';
import { agreedSettings } from './node-settings.ts';

/** The API, as far as the one ConfigMap goes. */
class Api extends Trigger {
  readonly items = new Map<string, object>();
  synced = true;
  run = async (): Promise<void> => {};
  create = (_: string, body: { data: object }): Promise<void> => this.patch(_, body);
  async patch(_: string, { data }: { data: object }): Promise<void> {
    this.items.set('server-switches', { ...this.items.get('server-switches'), ...data });
    this.fire();
  }
}

vi.mock('../../base/clients/kubernetes-watch.ts', () => ({
  Mirror: function Mirror(api: Api) {
    return api;
  },
}));

const OFF = { dns: { enabled: false } };
const settle = (): Promise<unknown> => vi.advanceTimersByTimeAsync(100);

function clusterOf(...names: string[]) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const api = new Api();
  const servers = names.map((name) => ({ name, publicKey: `key of ${name}` }));
  const members = Object.assign(new Trigger(), {
    servers,
    find: (name: string) => servers.find((each) => each.name === name),
  });
  async function start(name: string, given: object, record: object = {}) {
    const [cluster, problems] = [new Watched(record), new Map<string, { message: string } | undefined>()];
    const context = {
      ...{ api, members, cluster, problems },
      config: new Watched(configSchema.parse(given)),
      agreed: new Watched(undefined),
      node: new Watched({ name, registered: true }),
      ready: new Watched(new Set(['balancer'])),
      updateCluster: async (change: object) => cluster.set({ ...cluster.value, ...change }),
    } as unknown as NodeContext;
    const ended = new AbortController();
    const stop = (): void => ended.abort();
    onTestFinished(stop);
    void runTasks(ended.signal, [agreeingOnSwitches(context)]);
    await settle();
    return {
      context,
      stop,
      isOff: () => isAgreed(context, 'dns.enabled: false'),
      warning: () => problems.get('servers-differ')?.message,
      async reload(next: object) {
        context.config.set(configSchema.parse(next));
        await settle();
      },
    };
  }
  return { api, members, start };
}

test('a switch takes effect when the last server has it, and ends when the first drops it', async () => {
  const { api, start } = clusterOf('a', 'b');
  const [a, b] = [await start('a', {}), await start('b', {})];
  expect(api.items.size).toBe(0);
  await a.reload(OFF);
  for (const each of [a, b]) {
    expect(each.isOff()).toBe(false);
    expect(each.warning()).toMatch(/: "dns.enabled: false" is set on a, but not on b$/);
  }
  await b.reload(OFF);
  expect([a.isOff(), b.isOff(), a.warning(), b.warning()]).toEqual([true, true, undefined, undefined]);
  await a.reload({});
  expect([a.isOff(), b.isOff()]).toEqual([false, false]);
});

test('a lone server needs no API', async () => {
  const { api, start } = clusterOf('a');
  api.synced = false;
  expect((await start('a', OFF)).isOff()).toBe(true);
});

test('a server that has never spoken holds a switch back until it is removed', async () => {
  const { members, start } = clusterOf('a', 'old');
  const a = await start('a', { ...OFF, kubeProxy: { enabled: false }, metrics: { controlPlane: true } });
  expect(agreedSettings(a.context)).toEqual({ kubeProxy: true, dns: true, scraped: false });
  expect(a.warning()).toContain('is set on a, and old has not said');
  members.servers.pop();
  members.fire();
  await settle();
  expect(agreedSettings(a.context)).toEqual({ kubeProxy: false, dns: false, scraped: true });
});

test('the word of an earlier server of the same name does not count', async () => {
  const { members, start } = clusterOf('a', 'b');
  (await start('b', OFF)).stop();
  await settle();
  members.servers[1] = { name: 'b', publicKey: 'another' };
  expect((await start('a', OFF)).isOff()).toBe(false);
});

test('what was agreed outlasts a restart, a join and the loss of the record, and waits for the API', async () => {
  const { api, members, start } = clusterOf('a', 'b');
  const [a, b] = [await start('a', OFF), await start('b', OFF)];
  a.stop();
  b.stop();
  await settle();
  api.items.clear();
  api.synced = false;
  members.servers.push({ name: 'c', publicKey: 'new' });
  const again = await start('a', OFF, a.context.cluster.value);
  expect([again.isOff(), agreedSettings(again.context)]).toEqual([undefined, undefined]);
  api.synced = true;
  api.fire();
  await settle();
  expect([again.isOff(), again.warning()]).toEqual([true, undefined]);
  await start('c', {});
  expect(again.isOff()).toBe(false);
});
