import { expect, test } from 'vitest';
import { newKey, publicKeyOf } from '../../base/x509/keys.ts';
import type { Member } from '../../runtime/members.ts';
import { selfSigned } from '../../runtime/pki/sign.ts';
import { belongs, membersUnder, nextEpoch, signNotice, verifyNotice } from './epoch.ts';
import { revisionBump } from './etcd-data.ts';
import { signRevocations, verifyRevocations } from './revocations.ts';
import { announceEpoch, standing } from './routes.ts';
import { signText } from './signed.ts';

const { cert, key } = selfSigned('own');
const cluster = { id: '0123456789abcdef', epoch: 7 };

function member(name: string, role: Member['role']): Member {
  return { name, role, address: '192.0.2.1', generation: 1, publicKey: publicKeyOf(newKey()) };
}

test('epochs and revisions rise even when one backup is restored twice', () => {
  const [first, second] = [Date.parse('2026-02-01'), Date.parse('2026-02-01') + 60_000];
  expect(nextEpoch([1], second)).toBeGreaterThan(nextEpoch([1], first));
  expect(nextEpoch([nextEpoch([1], second)], 0)).toBeGreaterThan(nextEpoch([1], second));
  expect(revisionBump('2026-01-02', second) - revisionBump('2026-01-02', first)).toBeGreaterThan(1_000_000);
});

test("an epoch is announced only by the cluster's authority", () => {
  const signed = signNotice(cluster, [member('a', 'server')], key);
  expect(verifyNotice(signed, cluster.id, cert).epoch).toBe(7);
  const altered = { ...signed, text: signed.text.replace('"epoch":7', '"epoch":8') };
  const ofOtherPurpose = signRevocations([signed.text], key);
  for (const notice of [altered, ofOtherPurpose, signNotice(cluster, [member('a', 'server')], newKey())]) {
    expect(() => verifyNotice(notice, cluster.id, cert)).toThrow('not signed');
  }
  expect(() => verifyNotice(signed, 'f'.repeat(16), cert)).toThrow('another cluster');
});

test("a later release's notice is taken byte for byte, with its new fields and nothing that is unsigned", () => {
  const fields = { later: true, clusterId: cluster.id, epoch: 8, servers: [member('a', 'server')], keys: [] };
  const signed = signText('holdfast epoch notice 1\n', JSON.stringify(fields, undefined, 3), key);
  // Stored as it came, a "format" would make the file unreadable.
  const received = announceEpoch.request.parse({ ...signed, format: 99 });
  expect(received).toEqual(signed);
  expect(verifyNotice(received, cluster.id, cert)).toEqual(fields);
});

test('an epoch leaves out former servers, even of the same name, and workers that came after the backup', () => {
  const [old, restored] = [member('s', 'server'), member('s', 'server')];
  const [early, late] = [member('a', 'worker'), member('b', 'worker')];
  const notice = verifyNotice(signNotice(cluster, [restored, early], key), cluster.id, cert);
  expect(membersUnder(notice, [old, early, late])).toEqual([restored, early]);
  expect([old, early, late].map(({ publicKey }) => belongs(notice, publicKey))).toEqual([false, true, false]);
});

test("a list of revocations counts only if the cluster's authority signed it", () => {
  const [own, other] = [selfSigned('own'), selfSigned('other')];
  const signed = signRevocations(['holdfast:key:ab'], own.key);
  expect(verifyRevocations(signed, own.cert)).toEqual(['holdfast:key:ab']);
  expect(verifyRevocations(signed, other.cert)).toEqual([]);
  expect(verifyRevocations({ ...signed, text: 'holdfast:key:cd' }, own.cert)).toEqual([]);
});

test("a later release's list of revocations may hold more, and one that cannot be read hides no live server", () => {
  const later = signText('holdfast revocations 1\n', 'since 2027\nholdfast:key:ab w1', key);
  expect(verifyRevocations(later, cert)).toEqual(['holdfast:key:ab']);
  expect(standing.answer.parse({ serves: true, servers: [], revocations: 7 })).toEqual({ serves: true, servers: [] });
});
