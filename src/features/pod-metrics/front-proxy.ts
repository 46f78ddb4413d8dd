// The aggregator has authenticated the user, and names them in headers. Those count only from the aggregator.
import type { X509Certificate } from 'node:crypto';
import { FRONT_PROXY_USER } from '../../runtime/pki/profiles.ts';

const CLIENT_AUTHENTICATION = '1.3.6.1.5.5.7.3.2';
const EXTRA = 'x-remote-extra-';

/** Whether a certificate, whose key the handshake has proved, is the aggregator's. */
export function isAggregator(peer: X509Certificate, authority: X509Certificate, now: number): boolean {
  return (
    (peer.subject === `CN=${FRONT_PROXY_USER}` &&
      peer.keyUsage?.includes(CLIENT_AUTHENTICATION) &&
      now >= Date.parse(peer.validFrom) &&
      now < Date.parse(peer.validTo) &&
      peer.verify(authority.publicKey)) === true
  );
}

/** As in a SubjectAccessReview. */
export interface User {
  readonly user: string;
  readonly uid: string | undefined;
  readonly groups: readonly string[];
  readonly extra: Readonly<Record<string, readonly string[]>>;
}

/** Takes each header's values apart, since a group's name may hold a comma. */
export function userIn(headers: NodeJS.Dict<string[]>): User | undefined {
  // Node reads a header's bytes as Latin-1.
  const values = (name: string): string[] =>
    (headers[name] ?? []).map((text) => Buffer.from(text, 'latin1').toString());
  const extra = Object.keys(headers)
    .filter((name) => name.startsWith(EXTRA))
    .map((name) => [decodeURIComponent(name.slice(EXTRA.length)), values(name)]);
  const [[user], [uid]] = [values('x-remote-user'), values('x-remote-uid')];
  return user ? { user, uid, groups: values('x-remote-group'), extra: Object.fromEntries(extra) } : undefined;
}
