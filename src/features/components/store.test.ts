import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { componentsSchema } from '../../model/config/components.ts';
import { PINNED, PINNED_EXTRAS } from '../../runtime/store/catalogue.ts';
import { compareVersions, newestMatching } from '../../runtime/store/versions.ts';
import { checksumFor } from './checksum.ts';
import { qualifiedImageName } from './images.ts';
import { parsePins } from './pins.ts';
import { upstreamVersion } from './sources/debian.ts';
import { SHIPPED_DIGESTS } from './sources/digests.ts';
import { proxyFor } from './sources/proxy.ts';

describe('versions', () => {
  test('are ordered as their numbers are', () => {
    const numbers = fc.tuple(fc.nat(12), fc.nat(12), fc.nat(12));
    const rank = ([major, minor, patch]: [number, number, number]): number => major * 10_000 + minor * 100 + patch;
    const ordered = fc.property(numbers, numbers, (left, right) => {
      expect(Math.sign(compareVersions(left.join('.'), right.join('.')))).toBe(Math.sign(rank(left) - rank(right)));
    });
    fc.assert(ordered, { seed: 1 });
  });

  test('put a pre-release before its release', () => {
    const sorted = ['1.35.0', '1.35.0-rc.10', '1.34.9', '1.35.0-rc.2'].sort(compareVersions);
    expect(sorted).toEqual(['1.34.9', '1.35.0-rc.2', '1.35.0-rc.10', '1.35.0']);
  });

  test('match a minor version only at its dot', () => {
    expect(newestMatching(['1.3.2', '1.34.3', '1.3.10'], '1.3')).toBe('1.3.10');
    expect(newestMatching(['1.34.11'], '1.34.1')).toBeUndefined();
  });

  test('are read from package versions', () => {
    expect(['1:1.35.0-4+b1', '1.6.20~ds1-1', ''].map(upstreamVersion)).toEqual(['1.35.0', '1.6.20', undefined]);
  });

  test('are read from arguments', () => {
    expect(parsePins(['v1.34.3', 'etcd=3.5'])).toEqual({ kubernetes: '1.34.3', etcd: '3.5' });
    expect(() => parsePins(['ectd=3.5'])).toThrow('did you mean "etcd"');
    expect(() => parsePins(['etcd=../../x'])).toThrow('is not a version');
    expect(() => parsePins(['1.33.4', '1.34.3'])).toThrow('both 1.33.4 and 1.34.3');
  });

  test('are refused in a config when YAML made numbers of them', () => {
    expect(componentsSchema.safeParse({ versions: { kubernetes: 1.3 } }).error?.message).toContain('in quotes');
  });
});

test('every shipped digest is that of a default version', () => {
  for (const [name, digest] of Object.entries(SHIPPED_DIGESTS)) {
    expect([...Object.values(PINNED), ...Object.values(PINNED_EXTRAS).map(({ official }) => official)]).toContain(
      /[-/:]v?(\d+\.\d+\.\d+)/.exec(name)?.[1],
    );
    expect(digest).toMatch(/^[0-9a-f]{64}$/);
  }
});

test('checksums are read in each published form', () => {
  const [one, other] = ['a'.repeat(64), 'b'.repeat(64)];
  expect(checksumFor(`${one}\n`, 'kubelet')).toBe(one);
  expect(checksumFor(`${other}  runc.amd64.asc\r\n${one} *./out/runc.amd64\r\n`, 'runc.amd64')).toBe(one);
  expect(checksumFor(`${other}  runc.arm64\n`, 'runc.amd64')).toBeUndefined();
  expect(checksumFor('<html>Sign in</html>', 'kubelet')).toBeUndefined();
});

test.each([
  ['nginx', 'docker.io/library/nginx:latest'],
  ['docker.io/nginx:1', 'docker.io/library/nginx:1'],
  ['team/app:1', 'docker.io/team/app:1'],
  ['localhost:5000/app', 'localhost:5000/app:latest'],
  ['holdfast.local/busybox:lab', 'holdfast.local/busybox:lab'],
])('containerd files the image %s as %s', (name, qualified) => {
  expect(qualifiedImageName(name)).toBe(qualified);
});

test.each([
  ['https://a.example.org/', '.example.org', false],
  ['https://example.org/', ' example.org', false],
  ['https://badexample.org/', 'example.org', true],
  ['https://10.1.2.3/', '10.0.0.0/8', false],
  ['https://11.1.2.3/', '10.0.0.0/8', true],
  ['https://example.org:8443/', 'example.org:8443', false],
  ['https://example.org/', 'example.org:443', false],
  ['https://example.org/', 'example.org:80', true],
  ['https://example.org/', '', true],
  ['https://example.org/', '*', false],
])('%s with NO_PROXY=%s is proxied: %s', (url, entry, proxied) => {
  expect(proxyFor(new URL(url), { https: 'http://proxy:3128', noProxy: [entry] }) !== undefined).toBe(proxied);
});
