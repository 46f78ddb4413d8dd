import { afterAll, expect, test } from 'vitest';
import type { Status } from '../../src/model/status.ts';
import { addressOfPod, makeNamespace, policy, reached, SERVE, servingPod } from '../support/policy-pods.ts';
import { eventually, lab } from '../support/scenario.ts';

const SHOP = `policies-${process.pid}`;
const NODES = { db: 'worker1', near: 'worker1', web: 'worker2' };
const at = { db: '', near: '', web: '', service: '' };

afterAll(async () => {
  await lab.kubectl(`delete networkpolicies,pods,services --all --namespace=${SHOP} --wait=false`);
  await lab.kubectl(`delete namespace ${SHOP} --wait=false`);
});

/** Who reaches the database: at its named port, through its Service, and at its other port. */
async function callersOfDb(): Promise<Record<string, number>> {
  const targets = [`${at.db}:8080`, `${at.service}:80`, `${at.db}:8081`];
  const [near, web, ownNode, otherNode] = await Promise.all([
    reached(NODES.near, at.near, targets),
    reached(NODES.web, at.web, targets),
    reached('worker1', undefined, targets),
    reached('worker2', undefined, targets),
  ]);
  return { near: near.length, web: web.length, ownNode: ownNode.length, otherNode: otherNode.length };
}

test('a policy admits the pods that it names, at the port that it names, and the node', async () => {
  await makeNamespace(SHOP);
  const selector = { app: 'db' };
  await lab.apply(
    policy(SHOP, 'db', {
      podSelector: { matchLabels: selector },
      ingress: [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }], ports: [{ port: 'http' }] }],
    }),
    policy(SHOP, 'jail', { podSelector: { matchLabels: { app: 'jailed' } }, policyTypes: ['Egress'] }),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'db', namespace: SHOP },
      spec: { selector, ports: [{ port: 80, targetPort: 8080 }] },
    },
    ...Object.entries(NODES).map(([name, node]) => servingPod(SHOP, name, node)),
  );
  [at.db, at.near, at.web, at.service] = await Promise.all([
    addressOfPod(SHOP, 'db'),
    addressOfPod(SHOP, 'near'),
    addressOfPod(SHOP, 'web'),
    lab.kubectl(`get service db --namespace=${SHOP} --output=jsonpath={.spec.clusterIP}`),
  ]);
  await eventually(async () => expect(await callersOfDb()).toEqual({ near: 0, web: 2, ownNode: 3, otherNode: 0 }));
  const { addOns } = JSON.parse((await lab.node('worker1').attempt('holdfast status --json')).stdout) as Status;
  expect(addOns).toContainEqual({
    id: 'network-policy',
    state: 'on',
    summary: expect.stringMatching(/^\d+ policies enforced$/),
  });
});

test('a new pod is closed from its first packet, and one that no policy selects is not', async () => {
  const call = (seconds: number): string => `timeout ${seconds} wget -qO- ${at.near}:8080 || echo closed; ${SERVE}`;
  await lab.apply(servingPod(SHOP, 'jailed', 'worker1', call(1)), servingPod(SHOP, 'free', 'worker2', call(20)));
  const logs = (): Promise<string[]> =>
    Promise.all(['jailed', 'free'].map((name) => lab.kubectl(`logs ${name} --namespace=${SHOP}`)));
  await eventually(async () => expect(await logs()).toEqual([expect.stringMatching(/^closed$/m), 'hello']), {
    timeout: 60_000,
  });
});

test('the rules follow a change of labels', async () => {
  await lab.kubectl(`label pod near app=web --overwrite --namespace=${SHOP}`);
  await lab.kubectl(`label pod web app=former --overwrite --namespace=${SHOP}`);
  await eventually(async () => expect(await callersOfDb()).toEqual({ near: 2, web: 0, ownNode: 3, otherNode: 0 }));
});
