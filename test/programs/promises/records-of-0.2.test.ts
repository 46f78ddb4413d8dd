// What release 0.2 stored in the API. Samples never change; fixtures/release-0.2/README.md says where each is from.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import type { Kubernetes } from '../../../src/base/clients/kubernetes.ts';
import { listPublished } from '../../../src/features/certificates/kubeconfig/ledger.ts';
import { readChartSpec, readConfigSpec } from '../../../src/features/charts/spec.ts';
import { pendingSchema } from '../../../src/features/enrolment/admission-pending.ts';
import { parseToken } from '../../../src/features/enrolment/token.ts';
import { listTokens, verifyToken } from '../../../src/features/enrolment/token-records.ts';
import { wordOf } from '../../../src/features/kubernetes/agreement.ts';
import { settingsForNodes } from '../../../src/features/kubernetes/node-settings.ts';
import { planIn } from '../../../src/features/load-balancer/plan.ts';
import { agree } from '../../../src/features/load-balancer/settings.ts';
import { carriedIn } from '../../../src/features/nodes/carried-marks.ts';
import { marksSchema } from '../../../src/features/nodes/node-marks.ts';
import { removalSchema } from '../../../src/features/removal/record.ts';
import { verifyRendered } from '../../../src/features/rollouts/config/render.ts';
import { parseClusterSpec } from '../../../src/features/rollouts/resources/cluster-config.ts';
import { configSpecSchema } from '../../../src/features/rollouts/resources/machine-config.ts';
import { recordSpecSchema, recordStatusSchema } from '../../../src/features/rollouts/resources/node-record.ts';
import { parsePoolSpec, poolStatusSchema } from '../../../src/features/rollouts/resources/pool.ts';
import { type PersistentVolume, volumeOf } from '../../../src/features/volumes/objects.ts';
import { DEFAULT_NODE_SETTINGS } from '../../../src/model/config/node-settings.ts';
import { configSchema } from '../../../src/model/config/schema.ts';
import { collections } from '../../../src/model/resources.ts';
import { lockOf } from '../../../src/runtime/disruption.ts';
import { listingIn, listRoster, ROSTER_LABEL } from '../../../src/runtime/roster.ts';
import { switchesIn } from '../../../src/runtime/switches.ts';
import { foundInSource } from './source.ts';

interface Sample {
  readonly kind: string;
  readonly metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  readonly data: Record<string, string>;
  readonly spec: Record<string, unknown>;
  readonly status: Record<string, unknown>;
}

const text = (name: string): Promise<string> =>
  readFile(join(import.meta.dirname, 'fixtures/release-0.2', name), 'utf8');
const objects: Record<string, Sample> = JSON.parse(await text('api-objects.json'));
const parsed = (json = ''): Record<string, unknown> => JSON.parse(json);
const { signal } = new AbortController();

const api = {
  find: async (path: string) => objects[path],
  list: async (collection: string, { labelSelector = '' } = {}) => {
    const [key = '', value] = labelSelector.split('=');
    return Object.entries(objects)
      .filter(([path]) => path.startsWith(`${collection}/`))
      .map(([, object]) => object)
      .filter(({ metadata }) => value === undefined || metadata.labels?.[key] === value);
  },
} as unknown as Kubernetes;

/** A ConfigMap is known by its label or else by the start of its name, and any other object by its kind. */
function sortOf({ kind, metadata: { name, labels } }: Sample): string {
  return kind === 'ConfigMap' ? (labels?.[ROSTER_LABEL] ?? name.replace(/\..*/, '')) : kind;
}

/** Each reads an object as the product does, and sees that nothing in it is lost. */
const READERS: Readonly<Record<string, (sample: Sample) => unknown>> = {
  member: async ({ data: { format: _, generation, ...rest } }) =>
    expect(await listRoster(api)).toContainEqual(expect.objectContaining({ ...rest, generation: Number(generation) })),
  revoked: (sample) => expect(JSON.stringify(listingIn(sample))).toContain(sample.data.group),
  kubeconfig: async ({ data }) => expect(await listPublished(api, signal)).toContainEqual(parsed(data.record)),
  joining: ({ data }) => expect(pendingSchema.parse(data)).toEqual(data),
  removal: ({ data }) => expect(removalSchema.parse(data)).toEqual(data),
  marks: (sample) => {
    const { marks, carried, publicKey = '' } = sample.data;
    expect(marksSchema.parse(parsed(marks))).toEqual(parsed(marks));
    expect(carriedIn(sample, publicKey)).toEqual(parsed(carried));
  },
  'load-balancer': ({ data }) => {
    expect(planIn(data.plan)).toEqual(parsed(data.plan));
    expect(agree(data, ['server1'])).toMatchObject(parsed(data['server.server1']));
  },
  'server-switches': async ({ data }) => {
    const [server] = await listRoster(api);
    const off = { enabled: false };
    const parts = { charts: off, dns: off, kubeProxy: off, loadBalancer: off, networkPolicy: off, storage: off };
    const config = configSchema.parse({ ...parts, metrics: { controlPlane: true }, removeDeadWorkersAfter: '1h' });
    expect(server && wordOf(server, data).switches).toEqual(switchesIn(config));
  },
  'settings-for-nodes': ({ data }) => expect(settingsForNodes(DEFAULT_NODE_SETTINGS)).toMatchObject({ data }),
  Secret: async ({ data }) => expect(await listTokens(api)).toContainEqual(parsed(atob(data.record ?? ''))),
  Lease: (sample) =>
    expect(lockOf(sample as never)).toEqual(parsed(sample.metadata.annotations?.['holdfast.dev/disruption'])),
  PersistentVolume: (sample) =>
    expect(volumeOf(sample as PersistentVolume)).toMatchObject({
      node: 'worker1',
      path: `/mnt/volumes/${sample.metadata.name}_volumes_db/data`,
      claim: { namespace: 'volumes', name: 'db' },
    }),
  HelmChart: ({ spec }) => expect(readChartSpec(spec)).toMatchObject(spec),
  HelmChartConfig: ({ spec }) => expect(readConfigSpec(spec)).toMatchObject(spec),
  ClusterConfig: (sample) => expect(parseClusterSpec(sample as never)).toEqual(sample.spec),
  MachineConfig: ({ spec }) => expect(configSpecSchema.parse(spec)).toMatchObject(spec),
  RenderedMachineConfig: ({ metadata, spec }) => expect(verifyRendered(metadata.name, spec)).toEqual(spec),
  MachineConfigPool: ({ metadata, spec, status: { conditions: _, ...status } }) => {
    expect(parsePoolSpec(metadata.name, spec)).toMatchObject(spec);
    expect(poolStatusSchema.parse(status)).toMatchObject(status);
  },
  MachineConfigNode: ({ spec, status }) => {
    expect(recordSpecSchema.parse(spec)).toMatchObject(spec);
    expect(recordStatusSchema.parse(status)).toMatchObject(status);
  },
};

test.each(Object.entries(objects))('%s is read whole', async (_, sample) => {
  await (READERS[sortOf(sample)] ?? expect.fail('it has no reader'))(sample);
});

test('every sort of record and every custom resource has a sample', async () => {
  const sorts = new Set(Object.values(objects).map(sortOf));
  const labelled = await foundInSource(/\[ROSTER_LABEL\]: '([\w-]+)'/g);
  const named = await foundInSource(/\$\{SYSTEM_CONFIG_MAPS\}\/(?!node\.)([\w-]+)/g);
  expect(labelled).toContain('member');
  expect([...Object.keys(READERS), ...labelled, ...named].filter((sort) => !sorts.has(sort))).toEqual([]);
  const own = Object.values(collections).filter((path) => path.includes('holdfast'));
  expect(own.filter((path) => !Object.keys(objects).some((each) => each.startsWith(`${path}/`)))).toEqual([]);
});

test.each(['worker', 'server'])("a %s's join token is read, and its record admits it", async (role) => {
  vi.setSystemTime('2026-12-31T18:00:00Z');
  const token = parseToken(await text(`${role}-token.txt`));
  expect(token).toMatchObject({ role, addresses: [expect.stringMatching(/^192\.168\./)] });
  expect(await verifyToken(api, token).finally(() => vi.useRealTimers())).toMatchObject({ role, id: token.id });
});
