import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { tryCommand } from '../../src/base/command.ts';
import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';
import { launchChromium, relayTo, which } from '../support/browser.ts';
import { installKubeadm, KUBEADM_WAIVERS } from '../support/kubeadm.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ blank: 3 });
const server = lab.node('blank1');
const worker = lab.node('blank2');
const stock = lab.node('blank3');

const KUBEADM_CONFIG = `apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
nodeRegistration: {name: server1, criSocket: /run/containerd/containerd.sock}
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
clusterName: shop
networking:
  serviceSubnet: 10.112.0.0/12
apiServer:
  extraArgs:
    insecure-port: "0"
    enable-admission-plugins: PodSecurityPolicy,DenyServiceExternalIPs
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 42
syncFrequency: 0s
logging: {flushFrequency: 0, verbosity: 0}
`;

test("init takes kubeadm's config as it is", async () => {
  await server.write('/etc/holdfast/config.d/kubeadm.yaml', 'allowKubeadmJoin: true');
  await worker.write('/root/k3s.yaml', 'node-name: worker1');

  const [{ code, stderr }] = await Promise.all([
    server.attempt('holdfast init --config -', { input: KUBEADM_CONFIG }),
    installKubeadm(lab, stock.name, 'bare'),
  ]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('insecure-port is not carried over') });
  expect(await lab.kubectl('get service kubernetes --output=jsonpath={.spec.clusterIP}')).toBe('10.112.0.1');
  expect(await lab.kubectl('get node server1 --output=jsonpath={.status.capacity.pods}')).toBe('42');
});

test('the real kubeadm joins a worker, which runs a host-network pod', async () => {
  const [command, token] = await Promise.all([
    server.run('holdfast token create --kubeadm'),
    server.run('holdfast token create'),
  ]);
  await Promise.all([
    stock.run(`${command} ${KUBEADM_WAIVERS}`),
    worker.run(['holdfast', 'join', token, '--config', '/root/k3s.yaml']),
  ]);
  await lab.apply(
    busyboxPod('guest', 'echo hello > /tmp/index.html; exec httpd -f -p 8080 -h /tmp', {
      nodeName: stock.name,
      hostNetwork: true,
    }),
  );
  const address = await stock.address();
  expect(await eventually(() => server.run(`curl -fsS -m 2 http://${address}:8080`))).toBe('hello');
  const [, id] = /--token (\w+)\./.exec(command) ?? [];
  expect(await server.run('holdfast token list')).toMatch(new RegExp(`^${id} +kubeadm +valid`, 'm'));
  expect(await server.run(`holdfast token revoke ${id} >&2; holdfast token list`)).not.toContain(id);
});

test('Helm installs and upgrades a chart, through a merged kubeconfig and a name that no certificate has', async () => {
  const pod = { name: 'web', image: BUSYBOX_IMAGE, command: ['sh', '-c', 'echo {{ .Values.word }}; exec sleep 600'] };
  const template = {
    metadata: { labels: { app: 'web' } },
    spec: { nodeName: 'worker1', terminationGracePeriodSeconds: 0, containers: [pod] },
  };
  const spec = { selector: { matchLabels: { app: 'web' } }, strategy: { type: 'Recreate' }, template };
  await worker.write('/root/chart/Chart.yaml', 'apiVersion: v2\nname: web\nversion: 1.0.0\n');
  await worker.write(
    '/root/chart/templates/web.yaml',
    stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec }),
  );
  // The worker's own balancer stands in for an outside one.
  const input = await server.run('holdfast kubeconfig --server https://balancer.example:6444');
  await worker.run('echo 127.0.0.1 balancer.example >> /etc/hosts; holdfast kubeconfig --from - --merge', { input });
  const helm = await lab.share(await which('helm'));
  for (const [verb, word] of [
    ['install', 'one'],
    ['upgrade', 'two'],
  ]) {
    await worker.run(`${helm} ${verb} web /root/chart --set word=${word}`);
    await eventually(async () => expect(await worker.run('kubectl logs deployment/web')).toBe(word));
  }
});

test('a named user can do what RBAC grants, and no more', async () => {
  await server.run(`
    holdfast kubeconfig --user intern --group viewers --ttl 10m > /root/intern
    kubectl create rolebinding viewers --clusterrole=view --group=viewers`);
  const intern = 'kubectl --kubeconfig /root/intern';
  expect(await eventually(() => server.run(`${intern} get pods`))).toContain('guest');
  expect((await server.attempt(`${intern} delete pod guest`)).stderr).toContain('User "intern" cannot delete');
});

test("promtool accepts a server's and a worker's metrics", async () => {
  const [ofServer = '', ofWorker = ''] = await Promise.all(
    [server, worker].map((node) => node.run('curl -fsS 127.0.0.1:6441/metrics')),
  );
  for (const metrics of [ofServer, ofWorker]) {
    expect(await tryCommand(['promtool', 'check', 'metrics'], { input: `${metrics}\n` })).toMatchObject({ code: 0 });
    expect(metrics).toContain('holdfast_program_ready{program="kubelet"} 1');
    expect(metrics).toContain('holdfast_gossip_members{state="alive"} 2');
    expect(metrics).toContain('holdfast_balancer_server_ready{server="server1"} 1');
    expect(metrics).toContain('holdfast_certificate_expiry_timestamp_seconds{certificate="daemon",kind="leaf"}');
    expect(metrics).not.toMatch(/holdfast_source_up.* 0/);
  }
  expect(ofServer).toContain('holdfast_backup_interval_seconds 43200');
  expect(ofServer).toContain('holdfast_rollout_halted{pool="worker"} 0');
});

test('the status page shows every node, and goes on when the API server fails', async () => {
  await server.run(
    'systemd-run --quiet --unit=page --property=StandardOutput=file:/root/url "$(command -v holdfast)" ui',
  );
  const url = new URL(await eventually(() => server.run('grep ^http /root/url')));
  url.port = String(await relayTo(lab, server.name, url.port));
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
  await page.goto(url.href);
  await page.getByText('2 of 2 nodes healthy').waitFor();

  // In a drop-in, since holdfast would undo the same slip in its own config.
  const program = await server.run('readlink /proc/$(systemctl show --value -p MainPID holdfast-kube-apiserver)/exe');
  const dropIn = '/run/systemd/system/holdfast-kube-apiserver.service.d/slip.conf';
  await server.write(dropIn, `[Service]\nExecStart=\nExecStart=${program} --event-tl=1h\n`);
  await server.run('systemctl daemon-reload; systemctl restart holdfast-kube-apiserver || true');
  await page.getByText('API down', { exact: true }).waitFor();
  await page.locator('#nodes').getByText('unknown flag').first().waitFor();
  await page.screenshot({ path: '.cache/screenshots/lab-api-down.png' });
  await eventually(async () => {
    expect(await page.locator('#findings li').first().innerText()).toMatch(/flag/);
    expect(await page.locator('#nodes tbody', { hasText: 'worker1' }).innerText()).toMatch(/balancer.*kubelet/s);
    expect(await page.locator('#events').innerText()).toMatch(/worker1/);
  });
});
