import { expect, test, vi } from 'vitest';
import type { NodeContext } from '../../runtime/context.ts';
import { type HelmObject, UNINSTALL } from '../manifests/charts.ts';
import { tendChart } from './tend.ts';

const events = vi.hoisted((): object[] => []);
vi.mock('../../runtime/events.ts', () => ({ recordEvent: async () => {} }));
vi.mock('../../runtime/objects/post-event.ts', () => ({
  postEvent: async (_api: unknown, _subject: unknown, event: object) => void events.push(event),
}));

/** Gives the patches. The API has no other call, so a look at a Secret or a release, which Helm needs, fails. */
async function tend(metadata: object, status?: HelmObject['status']): Promise<unknown[]> {
  const chart = { metadata: { name: 'web', namespace: 'shop', ...metadata }, spec: { chart: 'oci://a/web' }, status };
  const patches: unknown[] = [];
  const patch = async (_path: string, body: unknown): Promise<HelmObject> => {
    patches.push(body);
    return chart;
  };
  events.length = 0;
  await tendChart({ api: { patch } } as unknown as NodeContext, chart, new AbortController().signal);
  return patches;
}

test('a chart outside kube-system is refused, and its status and an Event say what to do', async () => {
  const message = expect.stringMatching(/^only HelmCharts in kube-system .*"targetNamespace: shop"/);
  expect(await tend({})).toMatchObject([[{ op: 'test' }, { value: { state: 'Refused', message } }]]);
  expect(events).toEqual([{ type: 'Warning', reason: 'Refused', message }]);
});

test('deleting one uninstalls nothing, whatever its finalizer and status say', async () => {
  const metadata = { finalizers: [UNINSTALL], deletionTimestamp: '2026-01-01T00:00:00Z' };
  const patches = await tend(metadata, { state: 'Deployed', namespace: 'kube-system' });
  expect(patches).toMatchObject([{ metadata: { finalizers: [] } }]);
});

test('one that is left to another controller is not touched', async () => {
  expect(await tend({ annotations: { 'helmcharts.cattle.io/managed-by': 'other' } })).toEqual([]);
});
