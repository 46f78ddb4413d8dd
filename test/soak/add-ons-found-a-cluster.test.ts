// A cluster that is made for a cloud's controller manager, and one that is made for Cilium and another DNS server.
import { expect, test } from 'vitest';
import { paths } from '../../src/model/paths.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ blank: 2 });
const [server, worker] = [lab.node('blank1'), lab.node('blank2')];
const TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
const STATIC_POD = `${paths.state}/static-pods/still.yaml`;

async function found(
  serverConfig: Record<string, unknown>,
  workerConfig: Record<string, unknown>,
  beforeJoin?: () => Promise<void>,
): Promise<void> {
  await Promise.all([server.configure(serverConfig), worker.configure(workerConfig)]);
  await server.run('holdfast init');
  await beforeJoin?.();
  await worker.run(['holdfast', 'join', await server.run('holdfast token create')]);
}

function isReady(pod: string): Promise<string> {
  return eventually(() => lab.kubectl(`wait --for=condition=Ready pod/${pod} --timeout=5s`));
}

test("a cloud's controller manager has DNS and the API's Service while every Node waits for it", async () => {
  const config = { programs: { kubelet: { extraArgs: { 'cloud-provider': 'external' } } } };
  await worker.write('/etc/kubernetes/manifests/etcd.yaml', JSON.stringify(busyboxPod('leftover', 'exec sleep 600')));
  await found({ ...config, tunnelPort: 4789 }, config);
  const waiting = (await server.attempt('holdfast validate')).stdout;
  expect(waiting.match(/until the cloud's controller manager/g)).toHaveLength(2);
  const placement = {
    nodeSelector: { 'node-role.kubernetes.io/control-plane': '' },
    tolerations: [TAINT, 'node-role.kubernetes.io/control-plane'].map((key) => ({ key, operator: 'Exists' })),
  };
  await lab.apply(busyboxPod('manager', 'exec sleep 600', placement), busyboxPod('workload', 'exec sleep 600'));
  await isReady('manager');
  const reach = 'timeout 2 nc kubernetes.default.svc.cluster.local 443 -e true';
  await eventually(() => lab.kubectl(['exec', 'manager', '--', 'sh', '-c', reach]));
  expect(await lab.get('pod workload')).not.toHaveProperty('spec.nodeName');

  // What the controller manager does to a Node.
  for (const name of ['blank1', 'blank2']) {
    await lab.kubectl(`patch node ${name} --patch={"spec":{"providerID":"example://${name}"}}`);
    await lab.kubectl(`taint node ${name} ${TAINT}-`);
  }
  await isReady('workload');
  await server.run('holdfast validate --wait 20s');
});

test("the tunnel, which validate has just tried, is on the server's port", async () => {
  expect(await worker.run('ip -details link show holdfast-vxlan')).toContain('dstport 4789');
  expect(await worker.run('iptables-save -t mangle')).toContain('--dport 4789 -j HOLDFAST-TUNNEL');
});

test("a drain leaves a static pod, and reset stops it and keeps its file; kubeadm's never started", async () => {
  await lab.kubectl('delete pod manager workload --wait=false');
  await worker.write(STATIC_POD, JSON.stringify(busyboxPod('still', 'exec sleep 601')));
  await isReady('still-blank2');
  await server.run('holdfast drain blank2');
  await worker.run(['pgrep', '-xf', 'sleep 601']);
  expect(await worker.run('ls /var/log/pods')).not.toContain('leftover');
  await Promise.all([server, worker].map((node) => node.run('holdfast reset --local --yes')));
  expect((await worker.attempt(['pgrep', '-xf', 'sleep 601'])).code).toBe(1);
  expect(await worker.run(`ls -A ${paths.state}/static-pods`)).toBe('still.yaml');
  expect((await server.attempt(`ls ${paths.state}/static-pods`)).code).not.toBe(0);
});

test("init and join return without a network, kube-proxy or CoreDNS, on the server's word alone", async () => {
  await worker.run('echo 0 > /proc/sys/net/bridge/bridge-nf-call-iptables');
  await found({ network: 'none', kubeProxy: { enabled: false }, dns: { enabled: false } }, {}, async () => {
    const refused = await worker.attempt(['holdfast', 'join', await server.run('holdfast token create --role server')]);
    expect(refused.stderr).toContain('have dns and kubeProxy switched off');
  });
  for (const node of [server, worker]) {
    expect(await node.run(`ls ${paths.units}; iptables-save`)).not.toMatch(/kube-proxy|KUBE-SERVICES/);
    expect(await node.run('cat /proc/sys/net/bridge/bridge-nf-call-iptables')).toBe('1');
  }
  expect(await lab.kubectl('get services,daemonsets --namespace=kube-system')).not.toMatch(/dns/);
  // Where Cilium is told to find the API.
  await worker.run(`curl -sS --cacert ${paths.pki}/cluster-ca.crt https://127.0.0.1:6444/livez`);
});
