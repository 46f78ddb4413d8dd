import { expect, test } from 'vitest';
import { MINUTE } from '../../base/time.ts';
import { holdsData, isDue, knownToHoldData, retryTime } from './decide.ts';
import { type Revision, recordsToDrop } from './history.ts';
import { type Job, jobOf, setArguments, withoutSecrets } from './job.ts';

const metadata = { name: 'web', namespace: 'kube-system' };
const chart = 'https://charts.example.org/web.tgz';

function job(spec: object, secret = 'password: hunter22'): Promise<Job> {
  return jobOf({ metadata, spec: { chart, ...spec } }, undefined, async (_, name) =>
    name === 'there' ? { metadata, data: { values: btoa(secret) } } : undefined,
  );
}

test.each([
  [{ jobImage: 'x' }, 'spec.jobImage is not honoured'],
  [{ valueContent: 'a: 1' }, /"valueContent".*valuesContent/],
  [{ chart: '/etc/holdfast' }, "a host's file goes in spec.chartContent"],
  [{ chart: 'file:///etc/holdfast' }, 'spec.chart must be'],
  [{ chart: '--post-renderer=x', repo: 'https://example.org' }, 'spec.chart must be'],
  [{ chart: 'web', repo: 'file:///srv' }, 'spec.repo must be'],
  [{ chart: 'https://%{KUBERNETES_API}%/static/charts/web.tgz' }, 'static file server'],
  [{ version: 1.1 }, 'put it in quotes'],
  [{ targetNamespace: '-n' }, 'spec.targetNamespace'],
  [{ timeout: 300 }, 'such as 300s'],
  [{ set: { 'a=/etc/hostname,b': 'x' } }, 'no comma'],
  [{ set: { 'a\\': 'x' } }, 'no comma'],
  [{ valuesSecrets: [{ name: 'gone', keys: ['values'] }] }, 'the Secret gone does not exist'],
  [{ valuesSecrets: [{ name: 'there', keys: ['other'] }] }, 'has no key other'],
])('%j is refused', async (spec, message) => {
  await expect(job(spec)).rejects.toThrow(message);
});

test('a null in values stays, and a field that is empty counts as absent', async () => {
  const { values, namespace } = await job({ values: { probe: null }, version: '', targetNamespace: '' });
  expect([values.map(({ text }) => text), namespace]).toEqual([['{"probe":null}'], 'kube-system']);
});

test('the digest follows a Secret, unless its updates are ignored', async () => {
  const digests = async (ignoreUpdates: boolean): Promise<number> => {
    const spec = { valuesSecrets: [{ name: 'there', keys: ['values'], ignoreUpdates }] };
    const jobs = await Promise.all(['a: 1', 'a: 1', 'a: 2'].map((secret) => job(spec, secret)));
    return new Set(jobs.map(({ digest }) => digest)).size;
  };
  expect([await digests(false), await digests(true)]).toEqual([2, 1]);
});

test('no text of "set" is an argument, and no secret is in a message', async () => {
  const set = { 'db.password': 'swordfish' };
  expect(setArguments(set)).toEqual({ args: ['--set-file=db.password=set-0'], files: { 'set-0': 'swordfish' } });
  const made = await job({ set, valuesSecrets: [{ name: 'there', keys: ['values'] }] });
  expect(withoutSecrets(`bad: "hunter22" ${btoa('hunter22')} swordfish`, made)).toBe(
    'bad: "[hidden]" [hidden] [hidden]',
  );
});

test.each([
  ['deployed', false, []],
  ['deployed failed', false, []],
  ['pending-install', true, [1]],
  ['failed', false, [1]],
  ['superseded deployed pending-upgrade', true, [3]],
  ['deployed pending-upgrade', false, 'busy'],
])('of the revisions "%s", interrupted: %s, the records %j go', (statuses, wasInterrupted, dropped) => {
  const history = statuses
    .split(' ')
    .map((status, index): Revision => ({ status, number: index + 1, secret: '', changedAt: 0 }));
  const stale = recordsToDrop(history, wasInterrupted, MINUTE);
  expect(stale === 'busy' ? stale : stale.map(({ number }) => number)).toEqual(dropped);
  expect(recordsToDrop(history, wasInterrupted, 31 * MINUTE)).not.toBe('busy');
});

test('a chart runs when it has changed, was cut short, has lost its release, or is due another try', () => {
  const done = { state: 'Deployed', digest: 'a' } as const;
  expect(isDue(done, 'a', true, 0)).toBe(false);
  expect([
    isDue(done, 'b', true, 0),
    isDue(done, 'a', false, 0),
    isDue({ ...done, state: 'Running' }, 'a', true, 0),
  ]).not.toContain(false);
  const failed = (retryAt: string | undefined, now: number): boolean =>
    isDue({ state: 'Failed', digest: 'a', failures: 1, retryAt }, 'a', false, now);
  expect([0, MINUTE].map((now) => failed(retryTime({}, 1, true, 0), now))).toEqual([false, true]);
  expect(failed(retryTime({ failurePolicy: 'abort' }, 1, true, 0), MINUTE)).toBe(false);
  expect(failed(retryTime({ failurePolicy: 'abort' }, 1, false, 0), MINUTE)).toBe(true);
  expect(failed(retryTime({ backOffLimit: 0 }, 1, false, 0), MINUTE)).toBe(false);
});

test('a release holds data if an uninstall would delete a volume or a namespace', () => {
  const manifests = [
    'kind: PersistentVolumeClaim',
    '{"kind":"Namespace"}',
    '  whenDeleted: Delete',
    'kind: Deployment',
  ];
  expect(manifests.map(holdsData)).toEqual([true, true, true, false]);
  const groups = ['postgresql.cnpg.io', 'networking.k8s.io', 'apps'];
  expect(groups.map((group) => holdsData(`apiVersion: ${group}/v1`))).toEqual([true, false, false]);
});

test('a revision that somebody else made may hold data', () => {
  const at = (number: number): Revision[] => [{ number, status: 'deployed', secret: '', changedAt: 0 }];
  const status = { holdsData: false, revision: 1 };
  expect([knownToHoldData(status, at(1)), knownToHoldData(status, at(2))]).toEqual([false, undefined]);
});

test("a token that is all of an address's login is hidden", async () => {
  const chart = 'https://not-a-real-token@charts.example.org/web.tgz';
  expect(withoutSecrets(`failed to fetch ${chart}`, await job({ chart }))).not.toContain('not-a-real-token');
});
