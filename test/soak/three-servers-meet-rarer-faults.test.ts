import { expect, test } from 'vitest';
import type { ConfigMap, Pod } from '../../src/base/clients/kubernetes-types.ts';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { SHORT_GRACE } from '../../src/features/address/choice.ts';
import { pkiFiles } from '../../src/runtime/pki/files.ts';
import { ROSTER_LABEL } from '../../src/runtime/roster.ts';
import {
  balancerState,
  fetchAcross,
  problems,
  runWebPods,
  SERVERS,
  signalApiServer,
  underFault,
  untilHealthy,
  validate,
  WORKERS,
} from '../support/failover/cluster.ts';
import { startHaproxy } from '../support/failover/haproxy.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

// One story in one lab: each test starts where the one before it ended.
const config = { api: { endpoint: 'https://outside.test:7443' }, components: { versions: { etcd: '3.5' } } };
const lab = useLab({ servers: 3, workers: 2, networks: 2, config });
const ALL = [...SERVERS, ...WORKERS];
const LONG = { timeout: MINUTE, interval: SECOND };
const server1 = lab.node('server1');
const server3 = lab.node('server3');
const worker1 = lab.node('worker1');
const worker2 = lab.node('worker2');

function asKubelet(server: string): string {
  const leaf = pkiFiles.leaf('kubelet-client');
  const credentials = `--client-certificate=${leaf} --client-key=${leaf}`;
  return `kubectl --server=https://${server} --certificate-authority=${pkiFiles.authority('cluster')} ${credentials}`;
}

function onServers(script: string): Promise<unknown> {
  return Promise.all(SERVERS.map((name) => lab.node(name).run(script)));
}

function untilServersAre(condition: string): Promise<void> {
  return eventually(async () =>
    expect((await balancerState(lab)).map((server) => server.condition)).toEqual(SERVERS.map(() => condition)),
  );
}

async function evictions(): Promise<number[]> {
  return (await balancerState(lab)).map(({ evicted }) => evicted);
}

async function etcdSummary(): Promise<string | undefined> {
  return (await validate(lab)).checks.find(({ id }) => id === 'etcd')?.summary;
}

async function removalStages(): Promise<unknown[]> {
  const records = await lab.get<{ items: ConfigMap[] }>(`configmaps -A --selector=${ROSTER_LABEL}=removal`);
  return records.items.map(({ data }) => data?.stage);
}

/** Kills server1's daemon when a removal has come so far. A frozen daemon on the victim holds it there for 3 s. */
async function interruptRemoval(victim: TestNode, comeSoFar: () => Promise<unknown>): Promise<void> {
  await victim.run('systemctl kill --signal=STOP holdfast');
  const [removal] = await Promise.all([
    server1.attempt(`holdfast node remove ${victim.name} --yes --force`),
    eventually(comeSoFar, { interval: 100 }).then(() => server1.run('systemctl kill --signal=KILL holdfast')),
  ]);
  expect(removal).toMatchObject({ code: 1, stderr: expect.stringContaining('Run this again') });
  expect(await eventually(() => lab.kubectl('get nodes --output=name'))).toContain(victim.name);
}

test('watches are spread over the servers, and none is closed when all servers fail at once', async () => {
  await runWebPods(lab);
  await lab.apply(busyboxPod('on-host', 'exec sleep 1d', { nodeName: 'worker2', hostNetwork: true }));
  await untilHealthy(lab);
  const api = asKubelet('127.0.0.1:6444');
  await worker1.run(
    `for each in $(seq 6); do systemd-run --setenv=PATH --unit=watch-$each ${api} get services -w; done`,
  );
  await eventually(async () => {
    for (const { connections } of await balancerState(lab)) {
      expect(connections).toBeGreaterThanOrEqual(3);
    }
  });
  const before = await evictions();
  // In maintenance the daemons leave a frozen etcd alone.
  await onServers('holdfast maintenance on');
  await onServers('systemctl kill --signal=STOP holdfast-etcd');
  try {
    await untilServersAre('unready');
    expect(await worker1.run(`${api} get --raw /version`)).toContain('gitVersion');
  } finally {
    await onServers('systemctl kill --signal=CONT holdfast-etcd');
    await onServers('holdfast maintenance off');
  }
  await untilServersAre('ready');
  expect(await evictions()).toEqual(before);
  await worker1.run("systemctl stop 'watch-*'");
});

test('a server that stops on purpose is drained, with no connection closed by force', async () => {
  const before = await evictions();
  const [result] = await underFault(lab, 'server2', () => signalApiServer(lab, 'server2', 'TERM'));
  expect(result?.gap).toBeLessThan(2 * SECOND);
  expect(await worker1.run('journalctl --unit=holdfast-balancer')).toMatch(/server2 \S+ is stopping/);
  await untilServersAre('ready');
  expect(await evictions()).toEqual(before);
});

test('validate names the node whose pod traffic is dropped', async () => {
  const rule = 'INPUT -p udp --dport 8472 -j DROP';
  await worker2.run(`iptables -I ${rule}`);
  const found = await problems(lab).finally(() => worker2.run(`iptables -D ${rule}`));
  expect(found).toContainEqual(expect.stringMatching(/^pod-traffic .*worker2/));
});

test('with a server cut off, its kubeconfig works through an outside balancer, and its DNS pod is withdrawn', async () => {
  await startHaproxy(lab, 'worker1', ':7443');
  await worker2.run(`echo "${await worker1.address()} outside.test" >> /etc/hosts`);
  const kubeconfig = await server3.run('holdfast kubeconfig');
  expect(kubeconfig).toContain(config.api.endpoint);
  await worker2.write('/root/outside', kubeconfig, '600');
  const selectors = '--selector=k8s-app=kube-dns --field-selector=spec.nodeName=server3';
  const [pod] = (await lab.get<{ items: Pod[] }>(`pods -A ${selectors}`)).items;
  const endpoint = `--to-destination ${pod?.status?.podIP}:53`;
  const rules = (): Promise<string> => worker1.run('iptables -t nat -S');
  expect(await rules()).toContain(endpoint);

  await lab.cut('server3');
  try {
    await Promise.all([
      eventually(() => worker2.run('kubectl --kubeconfig=/root/outside get secrets --request-timeout=2s')),
      eventually(async () => expect(await rules()).not.toContain(endpoint), { interval: SECOND }),
    ]);
  } finally {
    await lab.mend('server3');
  }
  await eventually(async () => expect(await rules()).toContain(endpoint), LONG);
});

test('when every address changes at once, one command on each node is enough', async () => {
  await lab.poweroff(...ALL);
  await lab.readdress(...ALL);
  await lab.poweron(...ALL);
  const meetNext = async (name: string, index: number): Promise<void> => {
    const next = lab.node(ALL[(index + 1) % ALL.length] ?? '');
    await eventually(() => lab.node(name).run('systemctl is-active holdfast'));
    await lab.node(name).run(['holdfast', 'gossip', 'meet', await next.address()]);
  };
  await Promise.all(ALL.map(meetNext));
  await untilHealthy(lab);
  await eventually(async () => expect(await fetchAcross(lab, 'worker1', 'worker2')).toBe('worker2'));
  await eventually(async () => expect((await lab.get<Pod>('pod on-host')).status?.podIP).toBe(await worker2.address()));
});

test('a running server gets a new address, and its etcd does not wait on streams from the old one', async () => {
  const before = await server3.address();
  await lab.readdress('server3');
  await eventually(async () => expect(await server3.run(`ss -Htnp src ${before}`)).not.toContain('"etcd"'), {
    timeout: SHORT_GRACE + 20 * SECOND,
  });
  await untilHealthy(lab, '60s');
  expect(await etcdSummary()).toMatch(/^3 of 3 members are in quorum/);
});

test('a server moves to its second interface, and still sends from its first', async () => {
  const address = await server3.run("ip -4 -brief address show eth1 | grep -oE '([0-9]+\\.){3}[0-9]+'");
  await server3.configure({ ...config, node: { address } });
  await server3.run('systemctl reload holdfast');
  await eventually(async () => expect(await lab.kubectl('get node server3 --output=wide')).toContain(address), LONG);
  await untilHealthy(lab, '40s');
  expect(await etcdSummary()).toMatch(/^3 of 3 members are in quorum/);
});

test("a worker's removal that was killed is run again, and the worker cannot return", async () => {
  await interruptRemoval(worker2, async () => expect(await removalStages()).toEqual(['begun']));
  await lab.poweroff('worker2');
  const outcome = await lab.node('server2').json('holdfast node remove worker2 --yes --force --json');
  expect(outcome).toMatchObject({ role: 'worker', told: false });

  await lab.poweron('worker2');
  const api = asKubelet(`${await lab.node('server2').address()}:6443`);
  const node = JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'worker2' } });
  await eventually(async () => {
    expect((await worker2.attempt(`${api} get --raw /api/v1/secrets`)).stderr).toContain('was removed');
    expect((await worker2.attempt(`${api} create --raw /api/v1/nodes -f -`, { input: node })).stderr).toContain(
      'was removed',
    );
  });
  await eventually(() => worker2.run('systemctl is-active holdfast'));
  expect(await worker2.attempt('holdfast certs renew')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/member|removed/),
  });
  await eventually(async () => expect(await removalStages()).toEqual([]), LONG);
  expect(await lab.kubectl('get nodes --output=name')).not.toContain('worker2');
  await lab.poweroff('worker2');
});

test("a server's removal that was killed once etcd had dropped it is finished by the other servers", async () => {
  const tls = `--cacert ${pkiFiles.authority('etcd')} --cert ${pkiFiles.leaf('etcd-client')}`;
  const members = `curl --silent --fail ${tls} --data '{}' https://127.0.0.1:2379/v3/cluster/member/list`;
  await interruptRemoval(server3, async () => expect(await server1.run(members)).not.toContain('server3'));
  await server3.attempt('systemctl kill --signal=CONT holdfast');
  await eventually(async () => expect(await removalStages()).toEqual([]), { ...LONG, timeout: 90 * SECOND });
  await untilHealthy(lab, '15s');
  expect(await etcdSummary()).toMatch(/^2 of 2 members are in quorum/);
  expect(await lab.kubectl('get nodes --output=name')).not.toContain('server3');
  expect(await server3.run('holdfast events')).toContain('this node was removed from the cluster');
});
