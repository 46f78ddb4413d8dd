import { describe, expect, test } from 'vitest';
import { storageSchema } from '../../model/config/storage.ts';
import { parseConfig } from '../../runtime/config/load.ts';
import { inventoryOf } from './inventory.ts';
import { type Claim, isPinned, newVolume, type PersistentVolume, type Volume, volumeOf } from './objects.ts';
import { plan, SELECTED_NODE, type View } from './plan.ts';
import { isShort } from './room.ts';
import { nextStep, PROVISIONER, type StorageClass, standingOf } from './storage-class.ts';

function classOf(name: string, provisioner: string, isDefault: boolean): StorageClass {
  const annotations = { 'storageclass.kubernetes.io/is-default-class': String(isDefault) };
  return { metadata: { name, annotations }, provisioner, volumeBindingMode: 'WaitForFirstConsumer' };
}

const OWN = classOf('local-path', PROVISIONER, true);

function claimOf(spec: Claim['spec'] = {}, node = 'worker1'): Claim {
  const metadata = { namespace: 'shop', name: 'db', uid: 'u1', annotations: { [SELECTED_NODE]: node } };
  return { metadata, spec: { storageClassName: 'local-path', accessModes: ['ReadWriteOnce'], ...spec } };
}

function volumeIn(
  phase: string,
  spec: PersistentVolume['spec'] = {},
  metadata: object = {},
  claim = claimOf(),
): Volume {
  const made = newVolume({ name: 'pvc-u1', node: 'worker1', path: '/v/data' }, claim, OWN);
  return volumeOf({ metadata: { ...made.metadata, ...metadata }, spec: { ...made.spec, ...spec }, status: { phase } });
}

function jobsFor(view: Partial<View>): string[] {
  const jobs = plan({ claims: [], classes: [OWN], volumes: [], placed: new Map(), ...view });
  return jobs.map((job) => `${job.do} ${job.node}`.trim());
}

describe('a claim', () => {
  test('gets one volume, once its pod has a node', () => {
    expect(jobsFor({ claims: [claimOf({}, '')] })).toEqual([]);
    expect(jobsFor({ claims: [claimOf()] })).toEqual(['make worker1']);
    expect(jobsFor({ claims: [claimOf({}, '')], placed: new Map([['shop/db', 'worker2']]) })).toEqual(['make worker2']);
    expect(jobsFor({ claims: [claimOf()], volumes: [volumeIn('Pending')] })).toEqual([]);
  });

  test("of another's class is left alone", () => {
    expect(jobsFor({ claims: [claimOf()], classes: [classOf('local-path', 'rancher.io/local-path', true)] })).toEqual(
      [],
    );
  });

  test.each<Claim['spec']>([
    { accessModes: ['ReadWriteOnce', 'ReadWriteMany'] },
    { accessModes: ['ReadOnlyMany'] },
    { volumeMode: 'Block' },
    { selector: { matchLabels: { disk: 'ssd' } } },
    { dataSource: { kind: 'PersistentVolumeClaim', name: 'other' } },
    { dataSourceRef: { kind: 'VolumeSnapshot', name: 'other' } },
  ])('is refused for %j', (spec) => {
    expect(jobsFor({ claims: [claimOf(spec)] })).toEqual(['refuse']);
  });

  test('gets the volume that is reserved for it, and never an empty one', () => {
    const reserved = volumeIn('Available', { claimRef: { namespace: 'shop', name: 'db' } });
    expect(jobsFor({ claims: [claimOf()], volumes: [reserved] })).toEqual(['fit', 'survey worker1']);
  });
});

test('data is set aside only when its claim is gone and its policy says Delete', () => {
  expect(jobsFor({ volumes: [volumeIn('Released')] })).toEqual(['release worker1']);
  const kept = [
    volumeIn('Released', { persistentVolumeReclaimPolicy: 'Retain' }),
    volumeIn('Released', { claimRef: { namespace: 'shop', name: 'db' } }),
    volumeIn('Released', {}, { deletionTimestamp: '2030-01-01T00:00:00Z' }),
    volumeIn('Available'),
    volumeIn('Bound'),
  ];
  expect(jobsFor({ volumes: kept })).toEqual(['survey worker1']);
});

test('a volume pins its pod, unless it goes with the pod', () => {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'db' } }];
  const pod = { metadata: { namespace: 'shop', name: 'db-0' }, spec: { volumes } };
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Pod', name: 'db-0', uid: 'p', controller: true }];
  const owned = { ...claimOf(), metadata: { ...claimOf().metadata, ownerReferences } };
  expect(isPinned(pod, [volumeIn('Bound')])).toBe(true);
  expect(isPinned({ ...pod, metadata: { namespace: 'other', name: 'db-0' } }, [volumeIn('Bound')])).toBe(false);
  expect(isPinned(pod, [volumeIn('Bound', {}, {}, owned)])).toBe(false);
});

test("the class steps aside for another default, comes back, and never touches another's", () => {
  const [aside, rival] = [classOf('local-path', PROVISIONER, false), classOf('ceph', 'ceph.com', true)];
  const foreign = classOf('local-path', 'rancher.io/local-path', false);
  const cases = [[], [OWN], [OWN, rival], [aside, rival], [aside], [foreign]];
  expect(
    cases.map((classes) => `${standingOf(classes).state} ${nextStep(classes, true)} ${nextStep(classes, false)}`),
  ).toEqual([
    'on create undefined',
    'on undefined remove',
    'aside mark remove',
    'aside undefined remove',
    'on mark remove',
    'aside undefined undefined',
  ]);
});

test('a node that does not answer is not said to have lost data', () => {
  const folder = { name: 'pvc-u1', namespace: 'shop', claim: 'db', path: '/v/data' };
  const states = (volumes: Volume[], folders?: (typeof folder)[]): string[] =>
    inventoryOf(volumes, new Map(folders && [['worker1', folders]])).map(({ state }) => state);
  const bound = [volumeIn('Bound')];
  expect([states(bound), states(bound, []), states(bound, [folder]), states([], [folder])].flat()).toEqual([
    'unreachable',
    'missing',
    'bound',
    'kept',
  ]);
});

test.each([
  ['', ['nodefs', 'imagefs'], 20],
  ['', ['nodefs'], 15],
  ['', [], 5],
  ['config: { evictionHard: { memory.available: 100Mi } }', ['nodefs'], 5],
  ['config: { evictionSoft: { nodefs.available: 30% } }', ['nodefs'], 35],
  ['extraArgs: { eviction-hard: "nodefs.available<25%" }', ['nodefs'], 30],
])(
  'room counts as short before the kubelet evicts: { %s } on %j, below %d percent',
  async (settings, signals, percent) => {
    const { kubelet } = (await parseConfig(`programs: { kubelet: { ${settings} } }`, 'config.yaml')).programs;
    const at = (free: number): boolean =>
      isShort({ bsize: 4096, blocks: 1000, bavail: free * 10, files: 0, ffree: 0 }, signals, kubelet);
    expect([at(percent - 0.5), at(percent + 0.5)]).toEqual([true, false]);
  },
);

test('storage.path is tidied, and refused where data would not last', () => {
  const read = (path: string): string | undefined => storageSchema.safeParse({ path }).data?.path;
  expect(['/mnt//data/', '/var/lib/holdfast/volumes/', '/runs'].map(read)).toEqual([
    '/mnt/data',
    '/var/lib/holdfast/volumes',
    '/runs',
  ]);
  expect(['data', '/', '/var/lib/holdfast/store', '/mnt/../run/data', '/a\nb'].filter(read)).toEqual([]);
  expect(['/tmp/data', '/var/tmp', '/var/run/data', '/var/log/pods'].filter(read)).toEqual([]);
});
