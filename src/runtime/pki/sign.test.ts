// OpenSSL, through Node, is the reader here. Go's is met in the lab, where every program is given these certificates.
import { X509Certificate } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY } from '../../base/time.ts';
import { newKey, publicKeyOf } from '../../base/x509/keys.ts';
import { clientProfile } from './profiles.ts';
import { selfSigned, sign } from './sign.ts';

const settings = { seed: 509, numRuns: 60 };
const authority = selfSigned('test');
const publicKey = publicKeyOf(newKey());

function signed(profile: Parameters<typeof sign>[0]['profile']): X509Certificate {
  return new X509Certificate(sign({ profile, publicKey, lifetime: DAY }, authority));
}

test('any user and groups come back as they were given', () => {
  const word = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 40 });
  const property = fc.property(word, fc.array(word, { minLength: 2, maxLength: 5 }), (user, groups) => {
    expect({ ...signed(clientProfile(user, groups)).toLegacyObject().subject }).toEqual({ CN: user, O: groups });
  });
  fc.assert(property, settings);
});

test('any spelling of an address is found among the names', () => {
  const property = fc.property(fc.oneof(fc.ipV4(), fc.ipV6()), (address) => {
    const certificate = signed({ ...clientProfile('user'), names: [address, 'a.example'] });
    expect(certificate.checkIP(address)).toBe(address);
    expect(certificate.checkHost('a.example')).toBe('a.example');
    expect(certificate.checkIP('192.0.2.1')).toBeUndefined();
  });
  fc.assert(property, { ...settings, examples: [['::'], ['::1'], ['fd00::'], ['::ffff:10.0.0.1']] });
});

test.each(['2049-12-31T23:59:59Z', '2050-01-01T00:00:00Z'])('an expiry at %s is kept to the second', (expiry) => {
  const now = Date.parse('2045-01-01T00:00:00Z');
  const order = { profile: clientProfile('user'), publicKey, lifetime: Date.parse(expiry) - now + 999 };
  const { validTo } = new X509Certificate(sign(order, selfSigned('test', newKey(), now), now));
  expect(Date.parse(validTo)).toBe(Date.parse(expiry));
});

test('a leaf names its own authority and its uses, and only an authority may issue', () => {
  const leaf = signed({ ...clientProfile('user'), usages: ['server'] });
  expect(leaf.keyUsage).toEqual(['1.3.6.1.5.5.7.3.1']);
  expect(new X509Certificate(authority.cert).ca).toBe(true);
  expect(leaf.checkIssued(new X509Certificate(authority.cert))).toBe(true);
  // The same name with another key.
  expect(leaf.checkIssued(new X509Certificate(selfSigned('test').cert))).toBe(false);
});

test('bytes after a public key are not signed, and what is no key is refused', () => {
  const order = { profile: clientProfile('user'), lifetime: DAY };
  const padded = Buffer.concat([Buffer.from(publicKey, 'base64'), Buffer.from('smuggled')]).toString('base64');
  expect(new X509Certificate(sign({ ...order, publicKey: padded }, authority)).raw.includes('smuggled')).toBe(false);
  expect(() => sign({ ...order, publicKey: 'AAAA' }, authority)).toThrow();
});
