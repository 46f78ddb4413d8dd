import { type Family, gauge, type Sample, seconds, sourceUp } from '../../base/prometheus.ts';
import { certificateOf } from '../../runtime/pki/expiry.ts';
import { readCertificateFiles } from './inventory.ts';

export async function metrics(): Promise<Family[]> {
  return certificateFamilies(await readCertificateFiles());
}

/** A damaged file counts against the source, and hides the dates of no other. */
export function certificateFamilies(files: readonly { file: string; pem: string }[]): Family[] {
  const whole = files.flatMap(({ file, pem }) => {
    const certificate = certificateOf(pem);
    return certificate ? [{ name: file.replace(/\.\w+$/, ''), certificate }] : [];
  });
  const dates = (key: 'validFrom' | 'validTo'): Sample[] =>
    whole.map(({ name, certificate }) => [
      { certificate: name, kind: certificate.ca ? 'authority' : 'leaf' },
      seconds(Date.parse(certificate[key])),
    ]);
  return [
    sourceUp('certificates', whole.length === files.length),
    gauge('certificate_start_timestamp_seconds', 'When the certificate became valid.', dates('validFrom')),
    gauge('certificate_expiry_timestamp_seconds', 'When the certificate expires.', dates('validTo')),
  ];
}
