import { beforeAll, expect, test } from 'vitest';
import { commandLineOf, DROP_IN } from '../support/config.ts';
import { eventsOf } from '../support/faults.ts';
import { eventually, tell, useLab } from '../support/scenario.ts';
import { clusterConfig, podRoom } from '../support/updates/cluster-config.ts';
import { pool } from '../support/updates/manifests.ts';
import { Operator } from '../support/updates/operator.ts';

const lab = useLab({ servers: 3, workers: 1, blank: 2 });
const operator = new Operator(lab);
const [server, worker] = [lab.node('server1'), lab.node('worker1')];
const SERVERS = ['server1', 'server2', 'server3'].map((name) => lab.node(name));
const ALL = [...SERVERS, worker];
const WAIT = '--timeout 100s';
const ON_DISK = 'cat /var/lib/holdfast/cluster-config.json';

const GOOD = {
  podRange: '10.244.0.0/15',
  node: { labels: { site: 'oslo', 'node-restriction.kubernetes.io/zone': 'a' }, taints: ['slow:PreferNoSchedule'] },
  programs: { 'kube-apiserver': { extraArgs: { 'event-ttl': '2h' } }, kubelet: { config: { maxPods: 150 } } },
};

function applyAll(spec: object, flags = WAIT): Promise<string> {
  return operator.apply([clusterConfig('cluster', spec)], `${flags} --yes`);
}

beforeAll(() =>
  operator
    .apply(
      ['master', 'worker'].map((name) => pool(name, { minHealthy: '0s' })),
      WAIT,
    )
    .then(() => {}),
);

tell('one config for the cluster', () => import('../scenarios/one-config-for-the-cluster.story.ts'));

test('a value that fails only at run time reaches one node of all the pools, is named, and is undone in all', async () => {
  const bad = clusterConfig('cluster', { programs: { kubelet: { config: { tlsCertFile: '/none' } } } });
  const { code, stderr } = await operator.attemptApply([bad], WAIT);
  expect(code, stderr).toBe(1);
  expect(stderr).toContain('programs.kubelet.config.tlsCertFile="/none" (ClusterConfig cluster)');
  await operator.waitsFor('worker', 'worker1', 'the halt of pool master');
  const undone = await operator.holdfast(`rollout undo ${WAIT}`);
  expect(undone.code, undone.stderr).toBe(0);
  const events = await Promise.all(ALL.map((node) => eventsOf(node)));
  expect(events.filter((each) => each.some(({ action }) => action === 'undoing'))).toHaveLength(1);
  await Promise.all(ALL.map((node) => eventually(() => node.run('holdfast status'))));
});

test('parts are switched off through it, and a node that was down follows when it is back', async () => {
  await worker.run('systemctl stop holdfast');
  await applyAll({ kubeProxy: { enabled: false }, dns: { enabled: false } });
  await worker.run('systemctl start holdfast');
  await eventually(async () => expect(await worker.run(ON_DISK)).toContain('kubeProxy'));
  await Promise.all(ALL.map((node) => eventually(() => node.run('! systemctl is-active holdfast-kube-proxy'))));
  await operator.settle();
  const undone = await operator.holdfast(`rollout undo ${WAIT}`);
  expect(undone.code, undone.stderr).toBe(0);
  await Promise.all(ALL.map((node) => eventually(() => node.run('systemctl is-active holdfast-kube-proxy'))));
});

test('the virtual address comes through it, and one that no server could hold is refused', async () => {
  const virtualAddress = (await server.address()).replace(/\d+$/, '240');
  const taken = clusterConfig('cluster', { api: { virtualAddress: await worker.address() } });
  expect((await operator.attemptApply([taken])).stderr).toContain('belongs to the node worker1');
  await applyAll({ api: { virtualAddress } });
  await eventually(() =>
    server.run(`kubectl --server=https://${virtualAddress}:6443 --request-timeout=3s get --raw=/readyz`),
  );
});

test("a good one reaches every node, but for what a host's own file says, and a worker sees none of the servers'", async () => {
  await worker.write(DROP_IN, 'programs: {kubelet: {config: {maxPods: 99}}}');
  await worker.run('holdfast config reload');
  const plan = await applyAll(GOOD, '--dry-run');
  expect.soft(plan).toMatch(/server2: restart holdfast-kube-apiserver.service, .*holdfast-kubelet.service/);
  expect
    .soft(plan)
    .toMatch(/worker1: restart holdfast-kube-proxy.service\n +its own config wins for programs.kubelet.config.maxPods/);
  await applyAll(GOOD);
  for (const node of SERVERS) {
    expect(await commandLineOf(node, 'kube-apiserver')).toContain('--event-ttl=2h');
    expect(await commandLineOf(node, 'kube-controller-manager')).toContain('--cluster-cidr=10.244.0.0/15');
  }
  expect(await Promise.all(ALL.map(({ name }) => podRoom(server, name)))).toEqual(['150', '150', '150', '99']);
  expect((await lab.kubectl('get nodes --selector=site=oslo --output=name')).split('\n')).toHaveLength(4);
  expect(await worker.run(ON_DISK)).not.toContain('event-ttl');
  expect(await applyAll(GOOD)).toContain('unchanged');
  await eventually(() => server.run('holdfast validate'));
});

test('a mistake that comes by kubectl makes the pools invalid, and changes no node', async () => {
  await lab.apply(clusterConfig('worker', { ingres: { enabled: true } }));
  await eventually(async () => expect((await operator.pool('worker'))?.reason).toContain('did you mean "ingress"'));
  expect(await lab.kubectl('get clusterconfig worker')).toMatch(/False +spec.ingres/);
  await lab.kubectl('delete clusterconfig worker');
  await operator.settle();
});

test('a node that joins starts with it, and restarts nothing for it', async () => {
  const late = lab.node('blank1');
  await late.run(['holdfast', 'join', await server.run('holdfast token create')]);
  expect(await podRoom(server, 'blank1')).toBe('150');
  expect(await lab.kubectl('get node blank1 --output=json')).toMatch(/zone": "a".*"site": "oslo".*"key": "slow"/s);
  await operator.settle();
  const actions = (await eventsOf(late)).map(({ action }) => action);
  expect(actions).not.toContain('reloaded');
  await eventually(() => late.run('holdfast status'));
});

test('a blank host is restored with it', async () => {
  const spare = lab.node('blank2');
  const backup = await server.run('set -o pipefail; holdfast backup --output - | base64');
  await spare.write('/root/backup', Buffer.from(backup, 'base64'));
  await spare.run('holdfast restore /root/backup --isolated');
  expect(await commandLineOf(spare, 'kube-apiserver')).toContain('--event-ttl=2h');
  expect(await spare.run('ls /etc/holdfast/config.d; kubectl get clusterconfigs')).toMatch(
    /^(?!.*ClusterConfig).*cluster/s,
  );
});

test('the loss of the definition takes no setting off any node', async () => {
  await eventually(async () => {
    await lab.kubectl('delete validatingadmissionpolicybinding holdfast-foundations --ignore-not-found');
    await lab.kubectl('delete crd clusterconfigs.holdfast.dev --wait=false');
  });
  await operator.waitsFor('master', 'server1', 'it keeps setting');
  await operator.waitsFor('worker', 'worker1', 'it keeps setting');
  expect(await server.run(ON_DISK)).toContain('event-ttl');
  await applyAll(GOOD);
});
