import { join } from 'node:path';
import { listFolder, readIfExists } from '../../base/files.ts';
import { DAY, formatDuration } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import { certificateOf, validityOf } from '../../runtime/pki/expiry.ts';

export interface CertificateEntry {
  readonly name: string;
  readonly kind: 'authority' | 'leaf';
  readonly expires: string | undefined;
  /** Authorities are never renewed. */
  readonly renews: string | undefined;
  readonly state: 'ok' | 'warning' | 'fault';
  readonly note: string;
}

const AUTHORITY_WARNING = 2 * 365 * DAY;

export async function readCertificateFiles(): Promise<{ file: string; pem: string }[]> {
  const files = (await listFolder(paths.pki)).filter((file) => /^[^.].*\.(crt|pem)$/.test(file));
  return Promise.all(files.map(async (file) => ({ file, pem: (await readIfExists(join(paths.pki, file))) ?? '' })));
}

/** Every certificate on this node. */
export async function listCertificates(now: number = Date.now()): Promise<CertificateEntry[]> {
  return (await readCertificateFiles()).map(({ file, pem }) => describeCertificate(file, pem, now));
}

/** Marks the leaves that are of no use whatever their dates, and adds those that have no file. */
export function withUnusable(
  entries: readonly CertificateEntry[],
  reasons: ReadonlyMap<string, string>,
): CertificateEntry[] {
  const byName = new Map(entries.map((entry) => [entry.name, entry]));
  for (const [name, reason] of reasons) {
    const { expires, renews } = byName.get(name) ?? {};
    byName.set(name, { name, kind: 'leaf', expires, renews, state: 'fault', note: `it ${reason}` });
  }
  return [...byName.values()];
}

export function describeCertificate(file: string, pem: string, now: number): CertificateEntry {
  const name = file.replace(/\.\w+$/, '');
  const kind = file.endsWith('.crt') ? 'authority' : 'leaf';
  if (!certificateOf(pem)) {
    return { name, kind, expires: undefined, renews: undefined, state: 'fault', note: 'the file is damaged' };
  }
  const { validFrom, signedAt, renewsAt, expiresAt } = validityOf(pem);
  const renews = kind === 'leaf' ? new Date(renewsAt).toISOString() : undefined;
  const entry = { name, kind, expires: new Date(expiresAt).toISOString(), renews } as const;
  const left = formatDuration(Math.abs(expiresAt - now));
  if (now >= expiresAt) {
    return { ...entry, state: 'fault', note: `expired ${left} ago, unless the clock is ahead` };
  }
  if (now < validFrom) {
    return { ...entry, state: 'fault', note: 'not valid yet: the clock is behind' };
  }
  if (kind === 'authority' && expiresAt - now < AUTHORITY_WARNING) {
    return { ...entry, state: 'warning', note: `expires in ${left}, and the cluster with it` };
  }
  // A tenth of its life past the day of its renewal, something is keeping it from being renewed.
  if (kind === 'leaf' && now > renewsAt + (expiresAt - signedAt) / 10) {
    return { ...entry, state: 'warning', note: `its renewal is overdue, and it expires in ${left}` };
  }
  return { ...entry, state: 'ok', note: `${left} left` };
}
