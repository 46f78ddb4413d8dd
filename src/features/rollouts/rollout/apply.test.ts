import { expect, test, vi } from 'vitest';
import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import { readManifests } from '../manifests/read.ts';
import { applyManifests } from './apply.ts';

vi.mock('./operator.ts');

const HEAD = { apiVersion: 'holdfast.dev/v1', kind: 'ClusterConfig', metadata: { name: 'cluster' } };
const STORED = { profile: 'cis', node: { labels: { site: 'oslo', rack: 'a' } } };

/** Applies a spec over the stored one, for a user who says no. */
async function applyOver(spec: object, dryRun = false) {
  let written = false;
  const api = {
    find: async () => ({ ...HEAD, spec: STORED }),
    async replace(_path: string, _object: object, { query }: { query: { dryRun?: string } }) {
      written ||= query.dryRun === undefined;
    },
  } as unknown as Kubernetes;
  const manifests = readManifests(JSON.stringify({ ...HEAD, spec }), 'a.json');
  const outcome = await applyManifests(api, manifests, [], dryRun, (question) => Promise.reject(question)).then(
    ([applied]) => ({ dropped: applied?.dropped }),
    (question: unknown) => ({ question }),
  );
  return { ...outcome, written };
}

test.each([
  [{ node: { labels: { site: 'bergen' } } }, 'profile, node.labels.rack'],
  [{ ...STORED, profile: null }, 'profile'],
  [{}, 'profile, node.labels.site, node.labels.rack'],
])('%j is not stored unless the user agrees to drop %s', async (spec, keys) => {
  expect(await applyOver(spec)).toEqual({ question: expect.stringContaining(`out: ${keys}. `), written: false });
  expect(await applyOver(spec, true)).toEqual({ dropped: keys.split(', '), written: false });
});

test('keys are changed and added unasked', async () => {
  const spec = { ...STORED, node: { labels: { site: 'bergen', rack: 'a', row: 'b' } } };
  expect(await applyOver(spec)).toEqual({ dropped: [], written: true });
});
