import { expect, test } from 'vitest';
import { DAY } from '../../base/time.ts';
import { newKey, publicKeyOf } from '../../base/x509/keys.ts';
import { clientProfile } from '../../runtime/pki/profiles.ts';
import { selfSigned, sign } from '../../runtime/pki/sign.ts';
import { describeCertificate } from './inventory.ts';

const start = Date.parse('2030-01-01T00:00:00Z');
const authority = selfSigned('test', newKey(), start);
const order = { profile: clientProfile('user'), publicKey: publicKeyOf(newKey()), lifetime: 100 * DAY };
const leaf = sign(order, authority, start);

test('the list warns of an overdue renewal, and two years ahead of an authority', () => {
  const stateAt = (file: string, pem: string, days: number) => describeCertificate(file, pem, start + days * DAY).state;
  expect([55, 61, 101].map((days) => stateAt('a.pem', leaf, days))).toEqual(['ok', 'warning', 'fault']);
  expect([17, 18.1].map((years) => stateAt('a.crt', authority.cert, years * 365))).toEqual(['ok', 'warning']);
});

test('a leaf signed by a clock that jumped ahead is fine once the clock is right', () => {
  const renewed = sign({ ...order, validFrom: start }, authority, start + 400 * DAY);
  expect(describeCertificate('a.pem', renewed, start + DAY).state).toBe('ok');
});

test.each(['', leaf.slice(0, 200)])('a file that holds no certificate is a fault', (pem) => {
  expect(describeCertificate('a.pem', pem, start)).toMatchObject({ state: 'fault', note: 'the file is damaged' });
});
