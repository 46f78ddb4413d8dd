import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { DAY, HOUR } from '../../base/time.ts';
import { newKey, publicKeyOf } from '../../base/x509/keys.ts';
import { standingOf, validityOf } from './expiry.ts';
import { clientProfile } from './profiles.ts';
import { selfSigned, sign } from './sign.ts';

const start = Date.parse('2030-01-01T00:00:00Z');
const authority = selfSigned('test', newKey(), start);
const profile = {
  ...clientProfile('user', ['one', 'two']),
  names: ['a.example', '*.b.example', '10.0.0.1', 'fd00::1'],
};
const key = newKey();
const order = { profile, publicKey: publicKeyOf(key), lifetime: 100 * DAY };
const leaf = sign(order, authority, start) + key;

test('a leaf is signed by its authority, and is none itself', () => {
  const certificate = new X509Certificate(leaf);
  expect(certificate.verify(new X509Certificate(authority.cert).publicKey)).toBe(true);
  expect(certificate.ca).toBe(false);
  expect(certificate.subject).toBe('O=one\nO=two\nCN=user');
});

test("a user's name stays text", () => {
  const user = '#00,O=system:masters';
  const { subject } = new X509Certificate(
    sign({ ...order, profile: clientProfile(user) }, authority, start),
  ).toLegacyObject();
  expect({ ...subject }).toEqual({ CN: user });
});

test.each([
  [-HOUR, 'from-the-future'],
  [0, 'good'],
  [50 * DAY - 1000, 'good'],
  [50 * DAY, 'half-life'],
  [100 * DAY, 'expired'],
])('%d ms after its signing a leaf is %s', (age, state) => {
  expect(standingOf(leaf, profile, authority.cert, start + age).state).toBe(state);
});

test('a leaf that lacks a name, or was cut short, is due', () => {
  expect(standingOf(leaf, { ...profile, names: ['10.0.0.2'] }, authority.cert, start).reason).toBe(
    'lacks the name 10.0.0.2',
  );
  expect(standingOf(leaf.slice(0, -40), profile, authority.cert, start).reason).toBe('is damaged');
  expect(standingOf(undefined, profile, authority.cert, start).reason).toBe('is missing');
});

test("nothing is signed by a clock outside the authority's life, and no leaf outlives it", () => {
  expect(() => sign(order, authority, 0)).toThrow('the clock reads 1970');
  const late = sign(order, authority, start + (20 * 365 - 1) * DAY);
  expect(new X509Certificate(late).validTo).toBe(new X509Certificate(authority.cert).validTo);
});

test.each([
  ['another authority', sign(order, selfSigned('test', newKey(), start), start) + key, 'was not signed by'],
  ['another key', sign(order, authority, start) + newKey(), 'has a key that does not belong'],
  ['another user', sign({ ...order, profile: { ...profile, user: 'other' } }, authority, start) + key, 'another user'],
  [
    'other groups',
    sign({ ...order, profile: { ...profile, groups: ['one'] } }, authority, start) + key,
    'another user',
  ],
])('a leaf with %s is foreign', (_, pem, words) => {
  expect(standingOf(pem, profile, authority.cert, start)).toEqual({
    state: 'foreign',
    reason: expect.stringContaining(words),
  });
});

test('a leaf signed by a clock that jumped ahead works once the clock is right, and keeps its half life', () => {
  const ahead = start + 400 * DAY;
  const renewed = sign({ ...order, validFrom: validityOf(leaf).validFrom }, authority, ahead) + key;
  const stateAt = (time: number) => standingOf(renewed, profile, authority.cert, time).state;
  expect([start + DAY, ahead + 49 * DAY, ahead + 50 * DAY].map(stateAt)).toEqual(['good', 'good', 'half-life']);
});

test("nothing is signed with a key that is not ECDSA, or not the authority's", () => {
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 });
  const rsa = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
  expect(() => selfSigned('test', rsa)).toThrow('only with ECDSA keys, and this one is rsa');
  expect(() => sign(order, { ...authority, key: newKey() }, start)).toThrow('does not belong to its certificate');
});
