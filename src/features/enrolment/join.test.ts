import { expect, test } from 'vitest';
import { PINNED } from '../../runtime/store/catalogue.ts';
import { judgeEtcdVersion } from '../etcd/checks/version.ts';
import { requireFitRelease, versionsToJoinWith } from './join-versions.ts';
import { offer as offerRoute } from './routes.ts';
import { requireNoTraces } from './setup-traces.ts';
import { requireUseLeft, type TokenRecord } from './token-records.ts';

const offered = { ...PINNED, kubernetes: '1.35.2', containerd: '1.7.24' };

test("a joining node takes the cluster's versions, and a pin that differs is refused", () => {
  const taken = versionsToJoinWith(offered, { versions: { kubernetes: '1.35' } }, 'server');
  expect(taken).toMatchObject({ kubernetes: '1.35.2', containerd: '1.7.24' });
  expect(() => versionsToJoinWith(offered, { versions: { kubernetes: '1.33.4' } }, 'worker')).toThrow(
    'kubernetes is 1.33.4 here and 1.35.2 in the cluster',
  );
  expect(() => versionsToJoinWith(offered, { versions: { etcd: '3.4' } }, 'server')).toThrow('etcd is 3.4 here');
  expect(versionsToJoinWith(offered, { versions: { etcd: '3.4' } }, 'worker').etcd).toBe(offered.etcd);
  expect(versionsToJoinWith(offered, { source: 'conda' }, 'worker')).not.toHaveProperty('containerd');
});

test('only adjacent releases join each other, and none that lacks what the cluster uses', () => {
  const joining =
    (own: string, holdfast: string, requires: string[] = []) =>
    () =>
      requireFitRelease(own, { holdfast, requires });
  expect(joining('0.2.0', '0.1.0')).not.toThrow();
  expect(joining('0.9.1', '1.0.0')).not.toThrow();
  expect(joining('0.1.0', '0.3.0')).toThrow('only adjacent');
  expect(joining('0.10.0', '0.2.0')).toThrow('only adjacent');
  expect(joining('0.2.0', '0.3.0', ['a second pod range'])).toThrow('which uses a second pod range');
});

test("the first release's offer is read, and a later one's settings are kept", () => {
  const ranges = { podRange: '10.244.0.0/16', serviceRange: '10.96.0.0/16' };
  const cluster = { id: '0'.repeat(16), clusterName: 'a', ...ranges, dnsDomain: 'a.b', network: 'none', epoch: 1 };
  const offer = offerRoute.answer.parse({ cluster: { ...cluster, later: 7 }, versions: PINNED });
  expect(offer).toMatchObject({ holdfast: '0.1.0', requires: [], keyIsRevoked: false, cluster: { later: 7 } });
});

test('a spent token serves only the host that spent it', () => {
  const using = (usedBy: TokenRecord['usedBy'], name: string, key: string) => () =>
    requireUseLeft({ uses: 1, usedBy } as TokenRecord, { name, keys: [key] });
  expect(using([{ name: 'a', publicKey: 'A' }], 'a', 'A')).not.toThrow();
  expect(using([{ name: 'a', publicKey: 'A' }], 'a', 'B')).toThrow('already used by a');
  expect(using([{ name: 'a' }], 'a', 'B')).not.toThrow();
  expect(using([{ name: 'a' }], 'b', 'B')).toThrow('already used by a');
});

test('keys are made anew only over those of a setup that never ran a program', () => {
  const none = { etcd: [], units: [], keys: [] };
  expect(() => requireNoTraces({ ...none, keys: ['key'] }, true)).not.toThrow();
  expect(() => requireNoTraces({ ...none, keys: ['key'] }, false)).toThrow('has been a node');
  expect(() => requireNoTraces({ ...none, units: ['unit'] }, true)).toThrow('has been a node');
  expect(() => requireNoTraces({ ...none, etcd: ['data'] }, true)).toThrow('data of an earlier cluster');
});

test('a new cluster takes etcd from 3.5.10 on', () => {
  const refused = ['3.4', '3.4.37', '3.5.9', '3.5.10', '3.5', '3.6.0'].filter(
    (each) => judgeEtcdVersion(each).length > 0,
  );
  expect(refused).toEqual(['3.4', '3.4.37', '3.5.9']);
});
