import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { remembering } from '../../base/remember.ts';
import { distinguishedName, signingTimeOf, subjectOf } from '../../base/x509/x509.ts';
import { CLOCK_TOLERANCE, type Profile } from './profiles.ts';

export interface Validity {
  readonly validFrom: number;
  readonly signedAt: number;
  readonly renewsAt: number;
  readonly expiresAt: number;
}

// A node looks at each of its leaves every minute and at every change of the roster, and a parse takes a millisecond.
const certificateIn = remembering(32, (pem) => new X509Certificate(pem));

export function validityOf(pem: string): Validity {
  const certificate = certificateIn(pem);
  const validFrom = Date.parse(certificate.validFrom);
  const signedAt = signingTimeOf(certificate) ?? validFrom + CLOCK_TOLERANCE;
  const expiresAt = Date.parse(certificate.validTo);
  return { validFrom, signedAt, expiresAt, renewsAt: (signedAt + expiresAt) / 2 };
}

export function serialOf(pem: string): string {
  return certificateIn(pem).serialNumber;
}

export interface Standing {
  /** "from-the-future" means that the clock is behind now, or was ahead at the signing. */
  readonly state: 'good' | 'half-life' | 'expired' | 'lacks-a-name' | 'from-the-future' | 'unreadable' | 'foreign';
  /** Follows the leaf's name in a sentence. */
  readonly reason: string;
}

/** Whether a leaf, as found on disk, still says what it should. `authority` is the PEM of the one that should have signed it. */
export function standingOf(pem: string | undefined, profile: Profile, authority: string, now: number): Standing {
  const certificate = certificateOf(pem);
  if (!pem || !certificate || !pem.includes('-----END PRIVATE KEY-----')) {
    return { state: 'unreadable', reason: pem === undefined ? 'is missing' : 'is damaged' };
  }
  if (!belongTogether(pem, pem)) {
    return { state: 'foreign', reason: 'has a key that does not belong to its certificate' };
  }
  if (!isSignedBy(pem, authority)) {
    return { state: 'foreign', reason: `was not signed by this cluster's ${profile.authority} authority` };
  }
  if (!subjectOf(certificate).equals(distinguishedName(profile.user, profile.groups))) {
    return { state: 'foreign', reason: `was made for another user or node than ${profile.user}` };
  }
  const { validFrom, signedAt, renewsAt, expiresAt } = validityOf(pem);
  if (now < validFrom) {
    return {
      state: 'from-the-future',
      reason: `was signed on ${new Date(signedAt).toISOString()}, which is yet to come`,
    };
  }
  if (now >= expiresAt) {
    return { state: 'expired', reason: 'has expired' };
  }
  const lacking = profile.names.find((name) => !carries(certificate, name));
  if (lacking) {
    return { state: 'lacks-a-name', reason: `lacks the name ${lacking}` };
  }
  return now >= renewsAt
    ? { state: 'half-life', reason: 'has reached half its life' }
    : { state: 'good', reason: 'is good' };
}

function carries(certificate: X509Certificate, name: string): boolean {
  if (isIP(name)) {
    return certificate.checkIP(name) !== undefined;
  }
  return (certificate.subjectAltName ?? '').split(', ').includes(`DNS:${name}`);
}

/** Undefined unless the text holds a certificate. */
export function certificateOf(pem: string | undefined): X509Certificate | undefined {
  try {
    return pem ? certificateIn(pem) : undefined;
  } catch {
    return undefined;
  }
}

/** A question about a certificate and another text, asked of OpenSSL once. What cannot be read makes the answer no. */
function rememberedTest(
  test: (certificate: X509Certificate, other: string) => boolean,
): (pem?: string, other?: string) => boolean {
  const answers = new WeakMap<X509Certificate, { other: string; answer: boolean }>();
  return (pem, other = '') => {
    const certificate = certificateOf(pem);
    try {
      if (certificate && answers.get(certificate)?.other !== other) {
        answers.set(certificate, { other, answer: test(certificate, other) });
      }
      return certificate !== undefined && answers.get(certificate)?.answer === true;
    } catch {
      return false;
    }
  };
}

/** Takes a certificate and a private key. */
export const belongTogether = rememberedTest((certificate, key) => certificate.checkPrivateKey(createPrivateKey(key)));

/** Takes a certificate and an authority's. */
export const isSignedBy = rememberedTest((certificate, authority) =>
  certificate.verify(certificateIn(authority).publicKey),
);
