import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { DAY } from '../../base/time.ts';
import { newKey, publicKeyOf } from '../../base/x509/keys.ts';
import { clientProfile, FRONT_PROXY_USER, type Profile } from '../../runtime/pki/profiles.ts';
import { selfSigned, sign } from '../../runtime/pki/sign.ts';
import { isAggregator, userIn } from './front-proxy.ts';

test("only the front proxy's own certificate, while it is valid, is the aggregator's", () => {
  const authority = selfSigned('front-proxy');
  const own = clientProfile(FRONT_PROXY_USER);
  const accepts = (profile: Profile, signer = authority, later = 0): boolean => {
    const pem = sign({ profile, publicKey: publicKeyOf(newKey()), lifetime: DAY }, signer);
    return isAggregator(new X509Certificate(pem), new X509Certificate(authority.cert), Date.now() + later);
  };
  expect(accepts(own)).toBe(true);
  expect(accepts(own, selfSigned('front-proxy'))).toBe(false);
  expect(accepts(clientProfile('another'))).toBe(false);
  expect(accepts({ ...own, usages: ['server'] })).toBe(false);
  expect([accepts(own, authority, 2 * DAY), accepts(own, authority, -DAY)]).toEqual([false, false]);
});

test('a user is read whole from the headers', () => {
  const headers = {
    'x-remote-user': [Buffer.from('Zoë').toString('latin1')],
    'x-remote-group': ['cn=ops,dc=example', 'system:authenticated'],
    'x-remote-extra-example.org%2fscopes': ['a', 'b'],
  };
  expect(userIn(headers)).toEqual({
    user: 'Zoë',
    groups: ['cn=ops,dc=example', 'system:authenticated'],
    extra: { 'example.org/scopes': ['a', 'b'] },
  });
  expect(userIn({ 'x-remote-group': ['system:masters'] })).toBeUndefined();
});
