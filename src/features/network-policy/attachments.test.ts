import { rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withScratchFolder } from '../../base/scratch.ts';
import { attachmentReader } from './attachments.ts';
import { type PodWithPorts, podFactsIn } from './objects.ts';

function result(uid: string, link: string, bridge = 'holdfast0'): string {
  return JSON.stringify({
    cniArgs: [
      ['K8S_POD_NAMESPACE', 'shop'],
      ['K8S_POD_UID', uid],
    ],
    result: { interfaces: [{ name: bridge }, { name: link }, { name: 'eth0' }], ips: [{ address: '10.244.0.2/24' }] },
  });
}

test("records from before a reboot, and other networks', are passed over, and a half-written one is read again", () =>
  withScratchFolder(join(tmpdir(), 'attachments-'), async (folder) => {
    const read = attachmentReader(folder);
    const links = ['veth2', 'veth3'];
    await writeFile(join(folder, 'former'), result('former', 'veth1'));
    await writeFile(join(folder, 'podman'), result('foreign', 'veth3', 'podman0'));
    await writeFile(join(folder, 'new'), result('new', 'veth2').slice(0, 40));
    expect(await read(links)).toEqual([]);
    await writeFile(join(folder, 'new'), result('new', 'veth2'));
    expect(await read(links)).toEqual([{ key: 'shop/new', address: '10.244.0.2', link: 'veth2' }]);
    await rm(join(folder, 'new'));
    expect(await read(links)).toEqual([]);
  }));

test("a static pod goes by the runtime's UID, and a pod that has ended or shares its host's network by none", () => {
  const metadata = {
    name: 'web',
    namespace: 'shop',
    uid: 'api',
    annotations: { 'kubernetes.io/config.mirror': 'runtime' },
  };
  const pods: PodWithPorts[] = [
    { metadata, spec: { nodeName: 'a' } },
    { metadata, spec: { nodeName: 'a', hostNetwork: true } },
    { metadata, spec: { nodeName: 'a' }, status: { phase: 'Succeeded', podIP: '10.244.0.2' } },
  ];
  expect(pods.map((pod) => podFactsIn(pod)?.key)).toEqual(['shop/runtime', undefined, undefined]);
});
