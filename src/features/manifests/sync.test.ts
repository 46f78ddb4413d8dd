import { expect, test, vi } from 'vitest';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Member } from '../../runtime/members.ts';
import type { Claim } from './claims.ts';
import { objectsIn } from './read.ts';
import { syncManifests } from './sync.ts';

const record = vi.hoisted(() => ({ claims: [] as Claim[] }));
vi.mock('./claims.ts', async (original) => ({
  ...(await original<object>()),
  readClaims: async () => new Map([['server1', record.claims]]),
  async writeClaims(_api: unknown, _server: unknown, claims: Claim[]) {
    record.claims = claims;
  },
}));

const KINDS = ['Namespace', 'Secret', 'Service', 'StatefulSet', 'PersistentVolumeClaim', 'ConfigMap'];
const WITH_DATA = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } } };

/** Removes db.yaml, which has these kinds, and web.yaml, which has a ConfigMap. Gives the kinds that are deleted. */
async function removeFiles(live: Record<string, { spec?: object; prune?: string; fails?: true }>): Promise<string[]> {
  const common = { apiVersion: 'v1', namespace: 'default', name: 'one', changedAt: 0, hash: '' };
  record.claims = Object.keys(live).map((kind) => ({ ...common, kind, file: 'db.yaml' }));
  record.claims.push({ ...common, kind: 'ConfigMap', file: 'web.yaml' });
  const deleted: string[] = [];
  const kindAt = (path: string): string => path.split('/').at(-2) ?? '';
  const api = {
    find: async (path: string) =>
      path === '/api/v1' ? { resources: KINDS.map((kind) => ({ name: kind, kind })) } : undefined,
    apply: async () => {},
    async get(path: string) {
      const { spec, prune, fails } = live[kindAt(path)] ?? {};
      const annotations = { 'holdfast.dev/created-from-manifest': 'true', 'holdfast.dev/prune': prune };
      return fails ? Promise.reject(new Error('etcd timed out')) : { metadata: { annotations }, spec };
    },
    remove: async (path: string) => deleted.push(kindAt(path)),
  } as unknown as Kubernetes;
  const anchor = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: anchor}';
  const wanted = objectsIn(anchor, 'a.yaml', { name: 'a.yaml', changedAt: 0 });
  const self = { name: 'server1' } as Member;
  await syncManifests({ api, self, servers: [self], wanted, broken: [], signal: new AbortController().signal });
  return deleted.sort();
}

test.each([
  ['a StatefulSet with data', { StatefulSet: WITH_DATA }],
  ['one that says it must stay', { StatefulSet: { ...WITH_DATA, prune: 'false' } }],
  ['one that cannot be read', { StatefulSet: { fails: true } }],
  ['a claim', { PersistentVolumeClaim: {} }],
] as const)('%s keeps the rest of its file, and of no other', async (_, holder) => {
  expect(await removeFiles({ Service: {}, Secret: {}, ...holder })).toEqual(['ConfigMap']);
});

test('what says that it may go goes, and keeps nothing', async () => {
  const [one, other] = [
    await removeFiles({ Service: { prune: 'true' }, Secret: {}, StatefulSet: WITH_DATA }),
    await removeFiles({ Secret: {}, StatefulSet: { ...WITH_DATA, prune: 'true' } }),
  ];
  expect(one).toEqual(['ConfigMap', 'Service']);
  expect(other).toEqual(['ConfigMap', 'Secret', 'StatefulSet']);
});

test('a Namespace keeps only itself', async () => {
  expect(await removeFiles({ Namespace: {}, Service: {} })).toEqual(['ConfigMap', 'Service']);
});
