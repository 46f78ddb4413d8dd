import { expect, test } from 'vitest';
import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import { VERSION } from '../../src/model/version.ts';
import { configMap, expectCanaries, expectReadyNodes, plantCanaries, valueOfConfigMap } from '../support/canary.ts';
import { killAtLine } from '../support/interrupt.ts';
import { anotherBuild, CURRENT_RELEASE, reportedVersions, STATE } from '../support/lifecycle.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod, webService } from '../support/workload.ts';

const target = { kubernetes: '1.34.3', etcd: '3.5.30', containerd: '1.7' };
const config = { components: { versions: { kubernetes: '1.33.4', etcd: '3.5.16', containerd: '1.6' } } };
const lab = useLab({ servers: 3, workers: 1, config, alsoFetch: [target] });
const [server, worker] = [lab.node('server1'), lab.node('worker1')];
const servers = [server, lab.node('server2'), lab.node('server3')];
const nodes = [...servers, worker];
const UPGRADE = 'holdfast upgrade 1.34.3 etcd=3.5.30 containerd=1.7';
const LIST_IMAGES = 'ctr --address /run/holdfast/containerd/containerd.sock --namespace k8s.io images list --quiet';

/** The first of these servers to be told to run the new programs. */
function nextToSwitch(candidates: readonly TestNode[]): Promise<TestNode> {
  const hasSwitched = (node: TestNode): Promise<TestNode> =>
    node.run(`grep -q 1.34.3 ${STATE}/node.json`).then(() => node);
  return eventually(() => Promise.any(candidates.map(hasSwitched)), { timeout: 120_000, interval: 700 });
}

const releases = (): Promise<string[]> => Promise.all(nodes.map((node) => node.run(['readlink', CURRENT_RELEASE])));

test('an image and a broken file are put in the images folder', async () => {
  await server.run(`
    mkdir -p /var/lib/holdfast/images; cd /var/lib/holdfast/images
    tar -xf /opt/holdfast/store/pause/*/images/busybox.tar -C /tmp --one-top-level=image
    sed -i 's|holdfast.local/busybox:lab|own:1|' /tmp/image/manifest.json
    tar -czf own.tar.gz -C /tmp/image .
    echo nonsense > broken.tar`);
  expect(await server.run(LIST_IMAGES)).not.toContain('own:1');
});

test('Kubernetes, etcd and containerd are upgraded through two kills and a power cut, and a Service keeps answering', async () => {
  await plantCanaries(lab);
  await lab.kubectl(['patch', 'mcp/master', '--type=merge', '-p', '{"spec":{"firstMinHealthy":"2s"}}']);
  const [pod, service] = webService('web') as [Pod, object];
  const selector = { matchLabels: { app: 'web' } };
  // It serves on for a moment after it is told to stop, as a real server would, while Services drop it.
  const { containers } = pod.spec as { containers: object[] };
  const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1 };
  const tolerations = [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }];
  const spec = { terminationGracePeriodSeconds: 3, tolerations, containers: [{ ...containers[0], readinessProbe }] };
  const template = { metadata: { labels: selector.matchLabels }, spec };
  await lab.apply(
    service,
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec: { replicas: 2, selector, template } },
    {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name: 'web' },
      spec: { minAvailable: 1, selector },
    },
  );
  const get = `curl -sf -m 3 -o /dev/null http://${await lab.kubectl('get service web --output=jsonpath={.spec.clusterIP}')}`;
  await lab.kubectl('rollout status deployment/web --timeout=40s');
  await eventually(() => worker.run(get));
  const client = `for i in $(seq 3000); do ${get} && echo answered || date +%T; sleep 0.2; done > /root/requests`;
  await worker.write('/root/client', client);
  await worker.run('systemd-run --unit client bash /root/client');

  await server.run(killAtLine(`${UPGRADE} --yes`, 'pool master: Updating'));
  const killed = await nextToSwitch(servers);
  await killed.run('systemctl kill --signal=KILL --kill-whom=main holdfast');
  const cut = await nextToSwitch(servers.filter((each) => each !== killed));
  await lab.poweroff(cut.name);
  await lab.poweron(cut.name);
  await eventually(() => killed.run(`${UPGRADE} --dry-run`));
  await killed.run(`${UPGRADE} --yes`, { timeout: 200_000 });

  const requests = (await worker.run('systemctl stop client; cat /root/requests')).split('\n');
  expect(requests.length).toBeGreaterThan(20);
  expect(requests.filter((line) => line !== 'answered')).toEqual([]);
  await eventually(async () => {
    expect(await reportedVersions(lab)).toEqual(
      Array(4).fill(expect.stringMatching(/^v1\.34\.3\S* containerd:\/\/1\.7\./)),
    );
  });
  for (const each of servers) {
    expect(await each.run('kubectl get --server https://127.0.0.1:6443 --raw /version')).toContain('v1.34.3');
    expect(await each.run('curl -s http://127.0.0.1:2381/metrics')).toContain('server_version="3.5');
  }
  expect(await lab.kubectl('get nodes')).not.toContain('SchedulingDisabled');
  expect((await server.run('holdfast backup list')).match(/ upgrade /g)).toHaveLength(1);
  await expectCanaries(lab);
});

test('containerd imported the image when it restarted, and the broken file was reported', async () => {
  expect(await server.run(LIST_IMAGES)).toContain('docker.io/library/own:1');
  expect(await server.run('journalctl --unit holdfast')).toContain('broken.tar is not an image archive');
});

test('on containerd 1.7 a new pod reaches a Service by name', async () => {
  await lab.apply(busyboxPod('client', 'sleep 600'));
  expect(await eventually(() => lab.kubectl('exec client -- timeout 2 wget -qO- http://web'))).toBe('hello from web');
});

test('two releases of holdfast work together while it upgrades itself', async () => {
  // HOLDFAST_OTHER_BUILD names the dist folder of another commit. It is given the next minor version.
  const from = process.env.HOLDFAST_OTHER_BUILD && (await lab.share(process.env.HOLDFAST_OTHER_BUILD));
  const next = VERSION.replace(/\.(\d+)\..*/, (_, minor) => `.${Number(minor) + 1}.0`);
  const other = await anotherBuild(server, 'next', `s/version:"${VERSION}"/version:"${next}"/`, from);
  await lab.node('server3').run('holdfast maintenance on');
  await server.run(`holdfast rollout pause worker; ${other} upgrade --self --yes --no-wait`);
  const versions = async (): Promise<string[]> => (await releases()).map((name) => name.replace(/-\w+$/, ''));
  await eventually(async () => expect(await versions()).toEqual([next, next, VERSION, VERSION]), {
    timeout: 60_000,
    interval: 1000,
  });

  await lab.node('server3').write(`${STATE}/manifests/mixed.json`, JSON.stringify(configMap('mixed')));
  await eventually(async () => expect(await valueOfConfigMap(lab, 'mixed')).toBe('mixed'));
  await eventually(() => worker.run('holdfast certs renew'));
  for (const node of nodes) {
    await eventually(async () => {
      expect(await node.json('holdfast members --json')).toMatchObject({ members: Array(4).fill({ state: 'alive' }) });
    });
  }
  await lab.node('server3').run('holdfast maintenance off');
  await server.run(`holdfast rollout resume worker; ${other} upgrade --self --yes`);
  expect(await versions()).toEqual(Array(4).fill(next));
  await expectCanaries(lab);
});

test('a restore in place sets the old data aside, and asks for no holdfast that the backup cannot supply', async () => {
  const backup = await server.run('holdfast backup');
  await lab.kubectl('delete secret canary');
  const { setAside } = await server.json<{ setAside: string }>([
    'holdfast',
    'restore',
    backup,
    '--take-over',
    '--yes',
    '--json',
  ]);
  expect(await server.run(['ls', `${setAside}/etcd/member/snap`])).toContain('db');
  await expectCanaries(lab);
  expect(await lab.kubectl('get machineconfigpools --output=jsonpath={.items[*].spec.versions.holdfast}')).toBe('');
  await expectReadyNodes(lab, ['server1', 'worker1']);
});
