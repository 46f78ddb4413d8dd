import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { killAtLine, killRepeatedly } from '../support/interrupt.ts';
import type { ReportedNode } from '../support/objects.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ blank: 1, networks: 2 });
const host = lab.node('blank1');
const init = 'holdfast init --print-token --config /root/cluster.yaml';

function config(apiFlag: string): string {
  return `clusterName: edge
podRange: 10.50.0.0/16
serviceRange: 10.60.0.0/24
network: none
node:
  name: first.example.org
  address: 192.168.241.11
  labels: { site: oslo }
  taints: [special=yes:PreferNoSchedule]
api:
  extraSans: [k8s.example.org, 203.0.113.9]
programs:
  kube-apiserver:
    extraArgs: { ${apiFlag} }
  kubelet:
    extraArgs: { node-labels: rack=7, register-with-taints: 'new=yes:PreferNoSchedule' }
    config: { maxPods: 42, providerID: 'metal://first' }
registryMirrors:
  images.example.org: http://127.0.0.1:5001
proxy:
  https: http://127.0.0.1:5002
  noProxy: 192.168.0.0/16
`;
}

test('a wrong config gives file, line, column and the nearest key, and changes nothing', async () => {
  await host.write('/root/cluster.yaml', 'clusterName: edge\nnode:\n  lables: {}\n');
  const { code, stderr } = await host.attempt(init);
  expect(stderr).toBe('error: /root/cluster.yaml:3:3: unknown key "lables"; did you mean "labels"?\n');
  expect(code).toBe(2);
  expect((await host.attempt('ls /var/lib/holdfast')).code).not.toBe(0);
});

test('killed at every step it goes on, and a program that will not start is reported in its own words', async () => {
  await host.write(
    '/root/cluster.yaml',
    Buffer.from(`\ufeff${config('no-such-flag: 1').replaceAll('\n', '\r\n')}`, 'utf16le'),
  );
  expect(Number(await host.run(killRepeatedly(init, '/var/lib/holdfast/node.json')))).toBeGreaterThan(2);
  await host.run(killRepeatedly(init, '/run/holdfast/holdfast.sock'));
  const { code, stderr } = await host.attempt(init);
  expect(stderr).toContain('kube-apiserver will not start');
  expect(stderr).toContain('unknown flag: --no-such-flag');
  expect(stderr).toContain('The likely cause: A program is given a flag');
  expect(code).toBe(1);
});

test('with the config mended, of two runs at once one is refused and the other finishes', async () => {
  await host.write('/root/cluster.yaml', config('event-ttl: 2h'));
  await host.run(killAtLine(init, 'etcd is ready'));
  const runs = await Promise.all([host.attempt(init), host.attempt(init)]);
  const [won, lost] = runs.sort((one, other) => Number(one.code) - Number(other.code));
  expect(won.stdout, won.stderr).toMatch(/^ {2}holdfast join hf1\.\S+$/m);
  expect(lost.stderr).toMatch(/is under way/);
  const journals = () => host.run('ls /var/lib/holdfast/journal');
  expect(await journals()).not.toContain('setup');
  // The daemon may be taking up its pool's first config just now.
  await eventually(async () => expect(await journals()).toBe(''));
});

test('every setting of the config is in force', async () => {
  const { metadata, spec, status } = await lab.get<ReportedNode>('node first.example.org');
  expect(metadata.labels.site).toBe('oslo');
  expect(spec.podCIDR).toBe('10.50.0.0/24');
  expect(spec.taints).toContainEqual({ key: 'special', value: 'yes', effect: 'PreferNoSchedule' });
  expect(status.capacity.pods).toBe('42');
  expect(status.addresses).toContainEqual({ type: 'InternalIP', address: '192.168.241.11' });
  expect(await lab.get('service kube-dns --namespace=kube-system')).toHaveProperty('spec.clusterIP', '10.60.0.10');
  expect(await host.run('ps -eww -o args')).toContain('--event-ttl=2h');
  const names = new X509Certificate(await host.run('cat /var/lib/holdfast/pki/api-server.pem')).subjectAltName;
  for (const name of ['DNS:k8s.example.org', 'IP Address:203.0.113.9', 'DNS:api.internal.edge.k8s.local']) {
    expect(names).toContain(name);
  }
});

test("the Node has the kubelet's own provider ID, labels and taints, and the host's name", async () => {
  const annotations = { 'holdfast.dev/host-name': await host.run('cat /proc/sys/kernel/hostname') };
  await eventually(async () =>
    expect(await lab.get('node first.example.org')).toMatchObject({
      metadata: { labels: { rack: '7' }, annotations },
      spec: { providerID: 'metal://first', taints: expect.arrayContaining([expect.objectContaining({ key: 'new' })]) },
    }),
  );
});

test('an image tar in the images folder is imported at start, and a broken one stops nothing', async () => {
  // Without --local, ctr 2 may exit before it has written the end of the archive.
  await host.run(`
    mkdir -p /var/lib/holdfast/images; cd /var/lib/holdfast/images
    ctr --namespace k8s.io images tag holdfast.local/busybox:lab example.org/mine:1
    ctr --namespace k8s.io images export --local - example.org/mine:1 | gzip --fast > mine.tar.gz
    ctr --namespace k8s.io images remove example.org/mine:1
    echo 'not an image' > broken.tar
    systemctl restart holdfast`);
  await eventually(() => host.run('ctr --namespace k8s.io images list --quiet | grep example.org/mine:1'));
  const { images } = await eventually(async () => {
    const status = await host.json<{ images: { imported: boolean; problems: string[] } }>(
      'curl --silent --unix-socket /run/holdfast/holdfast.sock http://daemon/v1/status',
    );
    expect(status.images.imported).toBe(true);
    return status;
  });
  expect(images.problems).toEqual([expect.stringContaining('cannot import /var/lib/holdfast/images/broken.tar')]);
});

test('an image is pulled from its mirror, then from its registry through the proxy', async () => {
  await host.write(
    '/root/listen.js',
    `const note = (line) => require('fs').appendFileSync('/root/seen', line + '\\n');
     const http = require('http');
     http.createServer((request, response) => { note('mirror ' + request.url); response.writeHead(404).end(); }).listen(5001);
     http.createServer().on('connect', (request, socket) => { note('proxy ' + request.url); socket.destroy(); })
       .listen(5002, () => note('listening'));`,
  );
  await host.run('systemd-run /var/lib/holdfast/releases/current/bin/node /root/listen.js');
  await eventually(() => host.run('grep listening /root/seen'));
  const spec = {
    hostNetwork: true,
    nodeName: 'first.example.org',
    containers: [{ name: 'app', image: 'images.example.org/app:1' }],
  };
  await lab.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'pull' }, spec });
  const seen = await eventually(() => host.run('grep -q proxy /root/seen; cat /root/seen'));
  expect(seen).toMatch(/mirror \/v2\/app\/manifests\/1.*\nproxy images\.example\.org:443/);
});

test('"network: none" leaves the node to another CNI, which finds the standard plugins', async () => {
  expect(await host.run('ip -brief link; ls /etc/cni/net.d || true')).not.toContain('holdfast');
  const ipam = { type: 'host-local', subnet: '10.50.0.0/24' };
  const network = {
    cniVersion: '1.0.0',
    name: 'other',
    plugins: [{ type: 'bridge', bridge: 'other0', isDefaultGateway: true, ipam }],
  };
  await host.write('/etc/cni/net.d/10-other.conflist', JSON.stringify(network));
  await lab.kubectl('wait --namespace=kube-system --for=condition=Ready pod --selector=k8s-app=kube-dns --timeout=45s');
  expect(await host.run('ip -brief address show other0')).toContain('10.50.0.1/24');
});

test('run again it restarts nothing, and refuses a range that cannot change', async () => {
  const pids = "systemctl show --value -p MainPID 'holdfast*' | sort";
  const before = await host.run(pids);
  expect((await host.attempt('holdfast init')).stderr).toContain('first.example.org is already a server');
  expect(await host.run(pids)).toBe(before);
  const { stderr } = await host.attempt('holdfast init --config -', { input: 'serviceRange: 10.70.0.0/16' });
  expect(stderr).toContain('serviceRange is 10.70.0.0/16 here and 10.60.0.0/24 in the cluster');
});
