import { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { remembering } from '../host/remember.ts';
import { CLOCK_TOLERANCE, type Profile } from './profiles.ts';

export interface Validity {
  readonly signedAt: number;
  readonly renewsAt: number;
  readonly expiresAt: number;
}

// A node looks at each of its leaves every minute and at every change of the roster, and a parse takes a millisecond.
const certificateIn = remembering(32, (pem) => new X509Certificate(pem));

export function validityOf(pem: string): Validity {
  const certificate = certificateIn(pem);
  const signedAt = Date.parse(certificate.validFrom) + CLOCK_TOLERANCE;
  const expiresAt = Date.parse(certificate.validTo);
  return { signedAt, expiresAt, renewsAt: (signedAt + expiresAt) / 2 };
}

export function serialOf(pem: string): string {
  return certificateIn(pem).serialNumber;
}

export interface Standing {
  /** "from-the-future" means that the clock is behind now, or was ahead at the signing. */
  readonly state: 'good' | 'half-life' | 'expired' | 'lacks-a-name' | 'from-the-future' | 'unreadable';
  /** Follows the leaf's name in a sentence. */
  readonly reason: string;
}

/** Whether a leaf, as found on disk, still says what it should. */
export function standingOf(pem: string | undefined, profile: Profile, now: number): Standing {
  const certificate = parse(pem);
  if (!pem || !certificate) {
    return { state: 'unreadable', reason: pem === undefined ? 'is missing' : 'is damaged' };
  }
  const { signedAt, renewsAt, expiresAt } = validityOf(pem);
  if (now < signedAt - CLOCK_TOLERANCE) {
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

function parse(pem = ''): X509Certificate | undefined {
  try {
    return pem.includes('-----END PRIVATE KEY-----') ? certificateIn(pem) : undefined;
  } catch {
    return undefined;
  }
}
