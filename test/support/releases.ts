import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { runCommand } from '../../src/base/command.ts';
import type { Versions } from '../../src/model/config/components.ts';
import { PINNED } from '../../src/runtime/store/catalogue.ts';
import { PINNED_NODE } from '../../src/runtime/store/installed.ts';

const sha256 = (content: string | Buffer): string => createHash('sha256').update(content).digest('hex');

/** Versions that nobody released, since stand-ins would not match the digests that holdfast has for its defaults. */
export const STAND_INS = Object.fromEntries(
  Object.entries(PINNED).map(([name, version]) => [name, version.replace(/\d+$/, '99')]),
) as Versions;
export const EXTRA_STAND_INS = { helm: '4.2.99', traefik: '3.7.99' };
export const STAND_IN_PINS: string[] = Object.entries({ ...STAND_INS, ...EXTRA_STAND_INS }).map((pin) => pin.join('='));

/** What a stand-in for a program holds, so that a test can tell which one ended up where. */
export function programContent(name: string, architecture: string): string {
  return `${name} for ${architecture}\n`;
}

/** Files by "/HOST/PATH", named and packed as the projects' own servers have them, for both architectures. */
export async function layOutReleases(scratch: string, versions: Versions): Promise<Map<string, string | Buffer>> {
  const files = new Map<string, string | Buffer>();
  const append = (path: string, line: string): unknown => files.set(path, `${files.get(path) ?? ''}${line}\n`);
  const { kubernetes, etcd, containerd, runc, 'cni-plugins': cni, coredns, pause } = versions;
  const github = (repository: string, version: string): string =>
    `/github.com/${repository}/releases/download/v${version}`;
  append(`${github('opencontainers/runc', runc)}/runc.sha256sum`, '-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n');
  const platforms: object[] = [];
  const blobs = new Map<string, string | Buffer>();
  const blob = (content: string | Buffer): { digest: string } => {
    blobs.set(`sha256:${sha256(content)}`, content);
    return { digest: `sha256:${sha256(content)}` };
  };
  for (const arch of ['amd64', 'arm64']) {
    const pack = async (top: string, names: readonly string[]): Promise<Buffer> => {
      const cwd = await mkdtemp(join(scratch, 'pack-'));
      for (const name of names) {
        await mkdir(dirname(join(cwd, 'in', top, name)), { recursive: true });
        await writeFile(join(cwd, 'in', top, name), programContent(name, arch));
      }
      await runCommand(['tar', '-czf', 'out', '-C', 'in', ...(top ? [top] : names)], { cwd });
      return readFile(join(cwd, 'out'));
    };
    const publish = (release: string, name: string, list: string, content: string | Buffer): void => {
      files.set(`${release}/${name}`, content);
      append(`${release}/${list}`, `${sha256(content)}  ${name}`);
    };
    for (const name of [
      'kube-apiserver',
      'kube-controller-manager',
      'kube-scheduler',
      'kubelet',
      'kube-proxy',
      'kubectl',
    ]) {
      const path = `/dl.k8s.io/release/v${kubernetes}/bin/linux/${arch}/${name}`;
      files.set(path, programContent(name, arch));
      files.set(`${path}.sha256`, sha256(programContent(name, arch)));
    }
    const etcdName = `etcd-v${etcd}-linux-${arch}`;
    const etcdTar = await pack(etcdName, ['etcd', 'etcdctl', 'etcdutl', 'README.md', 'Documentation/etcd']);
    publish(github('etcd-io/etcd', etcd), `${etcdName}.tar.gz`, 'SHA256SUMS', etcdTar);
    const containerdName = `containerd-static-${containerd}-linux-${arch}.tar.gz`;
    const containerdTar = await pack('bin', ['containerd', 'containerd-shim-runc-v2', 'containerd-stress', 'ctr']);
    publish(github('containerd/containerd', containerd), containerdName, `${containerdName}.sha256sum`, containerdTar);
    publish(github('opencontainers/runc', runc), `runc.${arch}`, 'runc.sha256sum', programContent('runc', arch));
    const cniName = `cni-plugins-linux-${arch}-v${cni}.tgz`;
    const cniTar = await pack('.', ['bridge', 'host-local', 'loopback', 'portmap', 'LICENSE']);
    publish(github('containernetworking/plugins', cni), cniName, `${cniName}.sha256`, cniTar);
    const { helm, traefik } = EXTRA_STAND_INS;
    const helmName = `helm-v${helm}-linux-${arch}.tar.gz`;
    publish('/get.helm.sh', helmName, `${helmName}.sha256sum`, await pack(`linux-${arch}`, ['helm', 'LICENSE']));
    const [traefikName, traefikSums] = [
      `traefik_v${traefik}_linux_${arch}.tar.gz`,
      `traefik_v${traefik}_checksums.txt`,
    ];
    publish(github('traefik/traefik', traefik), traefikName, traefikSums, await pack('', ['LICENSE.md', 'traefik']));
    const nodeName = `node-v${PINNED_NODE.official}-linux-${arch === 'amd64' ? 'x64' : arch}`;
    const nodeTar = await pack(nodeName, ['bin/node', 'LICENSE', 'include/node/node.h']);
    publish(`/nodejs.org/dist/v${PINNED_NODE.official}`, `${nodeName}.tar.gz`, 'SHASUMS256.txt', nodeTar);
    const image = { config: blob(JSON.stringify({ architecture: arch })), layers: [blob(await pack('.', ['pause']))] };
    platforms.push({ ...blob(JSON.stringify(image)), platform: { os: 'linux', architecture: arch } });
  }
  for (const [repository, tag] of Object.entries({ pause, 'coredns/coredns': `v${coredns}` })) {
    const base = `/registry.k8s.io/v2/${repository}`;
    files.set(`${base}/manifests/${tag}`, JSON.stringify({ manifests: platforms }));
    for (const [digest, content] of blobs) {
      files.set(`${base}/manifests/${digest}`, content).set(`${base}/blobs/${digest}`, content);
    }
  }
  return files;
}
