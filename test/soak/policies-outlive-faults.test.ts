import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { randomCluster } from '../../src/features/network-policy/model/random.ts';
import { specAllows } from '../../src/features/network-policy/model/spec.ts';
import {
  type NetworkPolicy,
  type PodWithPorts,
  podFactsIn,
  policyIn,
} from '../../src/features/network-policy/objects.ts';
import type { Member } from '../../src/runtime/members.ts';
import { eventsOf } from '../support/faults.ts';
import { addressOfPod, makeNamespace, policy, reached, servingPod } from '../support/policy-pods.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 2 });
const [server, worker] = [lab.node('server1'), lab.node('worker1')];
const PODS = [
  { namespace: 'red', name: 'db', node: 'worker1', labels: 'tier=x' },
  { namespace: 'red', name: 'x', node: 'worker2', labels: 'tier=y' },
  { namespace: 'blue', name: 'y', node: 'worker1', labels: 'tier=x' },
  { namespace: 'blue', name: 'x', node: 'worker2', labels: 'tier=x' },
].map((pod) => ({ ...pod, address: '' }));
const DB_POLICY = policy('red', 'db', {
  podSelector: { matchLabels: { app: 'db' } },
  ingress: [{ from: [{ podSelector: { matchLabels: { app: 'x' } } }] }],
});
const SOON = { timeout: 20_000 };

async function expectCallersOfDb(expected: readonly boolean[]): Promise<void> {
  const [db, ...others] = PODS;
  const call = async ({ node, address }: (typeof PODS)[number]): Promise<boolean> =>
    (await reached(node, address, [`${db?.address}:8080`])).length > 0;
  await eventually(async () => expect(await Promise.all(others.map(call))).toEqual(expected), SOON);
}

const expectClosed = (): Promise<void> => expectCallersOfDb([true, false, false]);
const expectOpen = (): Promise<void> => expectCallersOfDb([true, true, true]);
const tablesOfWorker = async (): Promise<number> =>
  (await worker.run('nft list tables')).split('holdfast-policy').length - 1;

beforeAll(async () => {
  await Promise.all([makeNamespace('red', { tier: 'x' }), makeNamespace('blue', { app: 'y' })]);
  await lab.apply(...PODS.map(({ namespace, name, node }) => servingPod(namespace, name, node)));
  for (const pod of PODS) {
    pod.address = await addressOfPod(pod.namespace, pod.name);
    await lab.kubectl(`label pod ${pod.name} ${pod.labels} --namespace=${pod.namespace}`);
  }
});

test('with no policy there is no rule', async () => {
  await expectOpen();
  expect(await tablesOfWorker()).toBe(0);
});

test.each([4, 5, 6, 7, 8, 9])('real pods agree with the specification: seed %i', async (seed) => {
  onTestFinished(async () => void (await lab.kubectl('delete networkpolicies --all --all-namespaces')));
  const specs = randomCluster(seed).policies.map(({ namespace, ...spec }, index) =>
    policy(namespace, `random-${index}`, spec),
  );
  // The model's ports become the pods', and the API refuses a block that does not start at its first address.
  const text = JSON.stringify(specs)
    .replace(/("(?:port|endPort)":)(\d\d)\b/g, '$180$2')
    .replaceAll('10.244.1.7/16', '10.244.0.0/16');
  await lab.apply(...JSON.parse(text));
  const [policies, pods, { members }] = await Promise.all([
    lab.get<{ items: NetworkPolicy[] }>('networkpolicies --all-namespaces'),
    lab.get<{ items: PodWithPorts[] }>('pods --all-namespaces'),
    server.json<{ members: (Member & { podRange: string })[] }>('cat /var/lib/holdfast/members.json'),
  ]);
  const cluster = {
    policies: policies.items.map(policyIn),
    pods: pods.items.flatMap((pod) => podFactsIn(pod) ?? []),
    namespaces: new Map<string, Record<string, string>>([
      ['red', { tier: 'x' }],
      ['blue', { app: 'y' }],
    ]),
    hosts: members,
    reports: new Map(),
  };
  const ends = PODS.flatMap(({ address }) => [8080, 8081].map((port) => ({ to: address, port })));
  const nameOf = ({ to, port }: (typeof ends)[number]): string => `${to}:${port}`;
  const expected = PODS.map(({ address }) =>
    ends.filter((end) => specAllows(cluster, { ...end, from: address, protocol: 'TCP' })).map(nameOf),
  );
  const observe = (): Promise<string[][]> =>
    Promise.all(PODS.map(({ node, address }) => reached(node, address, ends.map(nameOf))));
  await eventually(async () => expect(await observe()).toEqual(expected), SOON);
});

test('the off switch removes the rules from every node, and so does the end of the last policy', async () => {
  const switchTo = (enabled: boolean): Promise<string> =>
    server.run(
      `echo 'networkPolicy: {enabled: ${enabled}}' > /etc/holdfast/config.d/policy.yaml; holdfast config reload`,
    );
  await lab.apply(DB_POLICY);
  await expectClosed();
  await switchTo(false);
  await expectOpen();
  expect(await tablesOfWorker()).toBe(0);
  await switchTo(true);
  await expectClosed();
  await lab.kubectl('delete networkpolicy db --namespace=red');
  await eventually(async () => expect(await tablesOfWorker()).toBe(0), SOON);
});

test('without its daemon a node keeps its rules, and a new pod stays closed until the daemon is back', async () => {
  await lab.apply(DB_POLICY);
  await expectClosed();
  await worker.run('systemctl kill --kill-who=main --signal=STOP holdfast');
  onTestFinished(async () => void (await worker.run('systemctl kill --kill-who=main --signal=CONT holdfast')));
  await lab.apply(servingPod('blue', 'new', 'worker1'));
  const address = await addressOfPod('blue', 'new');
  const calls = async (): Promise<string[]> => [
    ...(await reached('worker1', address, [`${PODS[3]?.address}:8080`])),
    ...(await reached('worker2', PODS[3]?.address, [`${address}:8080`])),
  ];
  expect(await calls()).toEqual([]);
  await expectClosed();
  await worker.run('systemctl kill --kill-who=main --signal=KILL holdfast');
  await eventually(async () => expect(await calls()).toHaveLength(2), SOON);
  await expectClosed();
});

test('a host without nft has a fault, and does not pass validate', async () => {
  await lab.apply(DB_POLICY);
  const nft = await worker.run('realpath $(which nft)');
  await worker.run(`mv ${nft} ${nft}.away`);
  try {
    await eventually(
      async () => expect((await worker.attempt('holdfast status')).stdout).toContain('nft is not installed'),
      SOON,
    );
    expect((await server.attempt('holdfast validate')).stdout).toMatch(/worker1.*not enforced on this node/);
  } finally {
    await worker.run(`mv ${nft}.away ${nft}`);
  }
  await eventually(() => worker.run('holdfast status'), SOON);
});

test('a flush opens nothing, even while the daemon is stopped', async () => {
  await lab.apply(DB_POLICY);
  await expectClosed();
  await eventually(() => worker.run('nft list table inet holdfast-latch'), SOON);
  await worker.run('systemctl stop holdfast; nft flush ruleset');
  try {
    await expectCallersOfDb([false, false, false]);
  } finally {
    await worker.run('systemctl start holdfast');
  }
  await expectClosed();
  await worker.run('systemctl kill --signal=KILL holdfast-latch');
  await eventually(() => worker.run('nft list table inet holdfast-latch'), SOON);
  await lab.kubectl('delete networkpolicy --all --all-namespaces');
  await eventually(
    async () => expect(await worker.run('nft list tables')).not.toMatch(/holdfast-(latch|policy)/),
    SOON,
  );
  await expectOpen();
});

test('with no server, flushed rules are put back, and after a power cut they come before the kubelet', async () => {
  await lab.apply(DB_POLICY);
  await expectClosed();
  await lab.poweroff('server1');
  try {
    await worker.run('nft flush ruleset');
    await eventually(async () => expect(await tablesOfWorker()).toBe(2), SOON);
    await expectClosed();
    expect(await eventsOf(worker)).toContainEqual(
      expect.objectContaining({ component: 'network-policy', action: 'repaired' }),
    );
    await lab.poweroff('worker1');
    await lab.poweron('worker1');
    await eventually(async () => {
      const kubelet = await worker.attempt('systemctl is-active holdfast-kubelet');
      const tables = await tablesOfWorker();
      return tables === 2 || kubelet.code === 0 ? tables : Promise.reject(new Error('neither is there yet'));
    }, SOON).then((tables) => expect(tables).toBe(2));
  } finally {
    await lab.poweron('server1');
  }
  // The pods come back at other addresses.
  await eventually(
    async () => {
      for (const pod of PODS) {
        pod.address = await addressOfPod(pod.namespace, pod.name);
      }
      const [db, ...others] = PODS;
      const calls = await Promise.all(
        others.map(({ node, address }) => reached(node, address, [`${db?.address}:8080`])),
      );
      expect(calls.map(({ length }) => length)).toEqual([1, 0, 0]);
    },
    { timeout: 60_000 },
  );
});

test('reset removes the tables', async () => {
  const leaver = lab.node('worker2');
  await lab.apply(DB_POLICY);
  await eventually(() => leaver.run('nft list table inet holdfast-latch'), SOON);
  expect(await leaver.run('nft list tables')).toContain('holdfast-policy');
  await leaver.run('holdfast reset --yes --local');
  expect(await leaver.run('nft list tables')).not.toMatch(/holdfast-(latch|policy)/);
});
