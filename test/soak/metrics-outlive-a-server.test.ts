import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/time.ts';
import { which } from '../support/browser.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ servers: 3 });
const NAMES = ['server1', 'server2', 'server3'];
const servers = NAMES.map((name) => lab.node(name));
const first = lab.node('server1');
const SOON = { timeout: 20 * SECOND };

/** As in metrics-server's manifest and chart. */
const THEIRS = {
  apiVersion: 'apiregistration.k8s.io/v1',
  kind: 'APIService',
  metadata: { name: 'v1beta1.metrics.k8s.io', labels: { 'k8s-app': 'metrics-server' } },
  spec: {
    group: 'metrics.k8s.io',
    version: 'v1beta1',
    groupPriorityMinimum: 100,
    versionPriority: 100,
    insecureSkipTLSVerify: true,
    service: { name: 'metrics-server', namespace: 'kube-system' },
  },
};

const onEach = (script: string): Promise<string[]> => Promise.all(servers.map((server) => server.run(script)));
const untilTop = (): Promise<string> => eventually(() => lab.kubectl('top nodes --request-timeout=10s'), SOON);

function untilRegistered(...services: string[]): Promise<void> {
  const path = '{.items[?(@.spec.group=="metrics.k8s.io")].spec.service.name}';
  return eventually(
    async () => expect(await lab.kubectl(`get apiservices -o jsonpath=${path}`)).toBe(services.join(' ')),
    SOON,
  );
}

async function untilServedBy(names: readonly string[]): Promise<void> {
  const addresses = await Promise.all(names.map((name) => lab.node(name).address()));
  const get = 'get endpointslice holdfast-metrics -n kube-system --request-timeout=3s -o jsonpath={..addresses[0]}';
  await eventually(async () => expect(await lab.kubectl(get)).toBe(addresses.join(' ')));
}

function deployment(name: string, namespace: string, replicas: number): object {
  const { metadata, spec } = busyboxPod(name, 'while :; do :; done');
  spec.containers[0].resources = { requests: { cpu: '10m' }, limits: { cpu: '50m' } };
  const template = { metadata, spec };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace },
    spec: { replicas, selector: { matchLabels: metadata.labels }, template },
  };
}

test('a new cluster answers the first question, and every server serves', async () => {
  await lab.apply(deployment('busy', 'default', 1));
  expect(await lab.kubectl('top nodes')).toMatch(/server1.*\nserver2.*\nserver3/);
  await lab.kubectl('autoscale deployment busy --max=2');
  await untilServedBy(NAMES);
});

test('it gives way to a manifest, and comes back', async () => {
  await lab.apply(THEIRS);
  await untilRegistered('metrics-server');
  expect(await first.run('holdfast validate')).toMatch(/pod-metrics +aside: .*kube-system\/metrics-server/);
  await lab.kubectl('delete apiservice v1beta1.metrics.k8s.io');
  await untilTop();
});

test('it gives way to a Helm release, and comes back', async () => {
  const helm = await lab.share(await which('helm'));
  await first.write('/root/chart/Chart.yaml', 'apiVersion: v2\nname: metrics-server\nversion: 1.0.0\n');
  await first.write('/root/chart/templates/api.yaml', JSON.stringify(THEIRS));
  await first.run(`${helm} install metrics-server /root/chart --namespace kube-system`);
  await untilRegistered('metrics-server');
  await first.run(`${helm} uninstall metrics-server --namespace kube-system`);
  await untilTop();
});

test('it gives way to a metrics-server whose APIService was refused', async () => {
  await lab.apply(deployment('metrics-server', 'kube-system', 0));
  await lab.kubectl('create clusterrole system:metrics-server --verb=get --resource=nodes');
  // It has every server look now, and not within the minute.
  await first.attempt('holdfast validate');
  await untilRegistered();
  await lab.kubectl('delete -n kube-system deployment/metrics-server clusterrole/system:metrics-server');
  await untilTop();
});

test('the switch takes it out, and brings it back', async () => {
  const file = '/etc/holdfast/config.d/metrics.yaml';
  await onEach(`echo 'podMetrics: { enabled: false }' > ${file}; systemctl reload holdfast`);
  await untilRegistered();
  await eventually(
    async () =>
      expect(await lab.kubectl('get services,endpointslices,clusterroles -A')).not.toMatch(/holdfast.metrics/),
    SOON,
  );
  await onEach(`rm ${file}; systemctl reload holdfast`);
  await untilServedBy(NAMES);
});

test('with the daemons stopped, nothing is left to hold up the deletion of a namespace', async ({ onTestFinished }) => {
  onTestFinished(async () => void (await onEach('systemctl start holdfast')));
  for (const server of servers) {
    await server.run('systemctl stop holdfast');
  }
  await untilRegistered();
  await first.run('kubectl create namespace brief; kubectl delete namespace brief --timeout=20s');
});

test('an autoscaler adds a pod', async () => {
  const replicas = (): Promise<string> => lab.kubectl('get deployment busy -o jsonpath={.spec.replicas}');
  await eventually(async () => expect(await replicas()).toBe('2'), { timeout: 45 * SECOND, interval: SECOND });
});

test('the loss of the leading server leaves the others answering, with a warning of its node', async () => {
  await untilServedBy(NAMES);
  const holder = async (): Promise<string> => {
    const name = await lab.kubectl('get lease holdfast -n holdfast-system -o jsonpath={.spec.holderIdentity}');
    expect(NAMES).toContain(name);
    return name;
  };
  const leader = await eventually(holder);
  const others = NAMES.filter((name) => name !== leader);
  lab.kubectlNode = others[0] ?? '';
  await lab.poweroff(leader);
  await untilServedBy(others);
  const top = () => lab.node(lab.kubectlNode).attempt('kubectl top nodes --request-timeout=10s');
  const warned = { code: 0, stderr: expect.stringContaining(`no metrics from the kubelet of ${leader}`) };
  await eventually(async () => expect(await top()).toMatchObject(warned), SOON);
  for (let round = 0; round < 6; round++) {
    expect((await top()).stdout.match(/^server\d(?= +\d+m)/gm)).toEqual(others);
  }
});
