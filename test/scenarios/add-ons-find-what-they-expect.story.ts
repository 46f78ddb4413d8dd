import { expect, onTestFinished, test } from 'vitest';
import { paths } from '../../src/model/paths.ts';
import { eventually, lab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const [server, worker] = [lab.node('server1'), lab.node('worker2')];

test('Calico finds the pod range in kubeadm-config', async () => {
  const text = await lab.kubectl(
    'get configmap kubeadm-config -n kube-system -o jsonpath={.data.ClusterConfiguration}',
  );
  expect(/podSubnet: (.*)/.exec(text)?.[1]).toBe('10.244.0.0/16');
});

test("the control plane's metrics are on loopback alone", async () => {
  const listening = await server.run('ss --listening --tcp --numeric');
  for (const port of [2381, 10249, 10257, 10259]) {
    expect(listening.match(new RegExp(`\\S+:${port}\\b`, 'g'))).toEqual([`127.0.0.1:${port}`]);
  }
});

test("a static pod runs from holdfast's folder, and what kubeadm left does not", async () => {
  const own = `${paths.state}/static-pods/still.yaml`;
  const podOf = (name: string): string => JSON.stringify(busyboxPod(name, 'exec sleep 600', { hostNetwork: true }));
  const pods = (): Promise<string> => lab.kubectl('get pods --field-selector=spec.nodeName=worker2 --no-headers');
  onTestFinished(async () => void (await worker.run(`rm -rf ${own} /etc/kubernetes`)));
  await worker.write('/etc/kubernetes/manifests/leftover.yaml', podOf('leftover'));
  await worker.write(own, podOf('still'));
  await eventually(async () => expect(await pods()).toContain('still-worker2'), { timeout: 60_000 });
  await eventually(() => worker.run('ls /var/log/pods/default_still-worker2_*/still/0.log'));
  expect(await worker.run('ls /var/log/pods')).not.toContain('leftover');
  await worker.run(`rm ${own}`);
  await eventually(async () => expect(await pods()).not.toContain('still-worker2'), { timeout: 60_000 });
});
