import { expect, test } from 'vitest';
import { movedClock } from '../support/lifecycle.ts';
import { answerTo, callAs } from '../support/peer-call.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ servers: 3, workers: 2 });
const SERVERS = ['server1', 'server2', 'server3'];
const STAYING = [...SERVERS, 'worker1'];
const onEach = (names: string[], script: string): Promise<string[]> =>
  Promise.all(names.map((name) => lab.node(name).run(script)));
const patience = { timeout: 75_000, interval: 1000 };

async function expiries(names: string[]): Promise<number[]> {
  const lists = await Promise.all(names.map((name) => lab.node(name).attempt('holdfast certs list --json')));
  const certificates = lists.flatMap(({ stdout }) => JSON.parse(stdout).certificates);
  const leaves = certificates.filter(({ kind }) => kind === 'leaf');
  expect(leaves).not.toEqual([]);
  return leaves.map(({ expires }) => Date.parse(expires));
}

test('certs list warns months ahead of a leaf that was not renewed, and years ahead of an authority', async () => {
  const server = lab.node('server1');
  const listAt = async (offset: string): Promise<string> =>
    server.run(`${await movedClock(server, offset)} holdfast certs list`);
  const early = await listAt('+100d');
  expect(early).toMatch(/^api-server +leaf .* ok /m);
  expect(early).not.toContain('warning');
  expect(await listAt('+250d')).toMatch(/^api-server +leaf .* warning +its renewal is overdue/m);
  // By then the leaves have expired.
  const late = await server.attempt(`${await movedClock(server, '+6800d')} holdfast certs list`);
  expect(late.code).toBe(1);
  expect(late.stdout.match(/ authority .* warning +expires in/g)).toHaveLength(3);
});

test('a server waits with a routine renewal while another has the turn', async () => {
  const turnOf = (holderIdentity: string): object => ({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: 'holdfast-system', name: 'renewal' },
    spec: { holderIdentity, leaseDurationSeconds: 600 },
  });
  await lab.apply(turnOf('server1'));
  await lab.node('server3').configure({ certificates: { lifetime: '1m' } });
  await lab.node('server3').run('systemctl restart holdfast; holdfast certs renew');
  const before = await expiries(['server3']);
  const halfLife = Math.max(...before) - 30_000;
  await eventually(async () => expect(Date.now()).toBeGreaterThan(halfLife + 4000), patience);
  expect(await expiries(['server3'])).toEqual(before);
  await lab.apply(turnOf(''));
  await eventually(async () => expect(await expiries(['server3'])).not.toEqual(before));
  // It would have gone ahead without a turn after a quarter of the lifetime.
  expect(
    await lab.kubectl('get lease renewal --namespace=holdfast-system --output=jsonpath={.spec.acquireTime}'),
  ).not.toBe('');
});

test('every leaf is renewed while running, with no gap in the API and no restart but of kubelets', async () => {
  await Promise.all(SERVERS.map((name) => lab.node(name).configure({ certificates: { lifetime: '1m' } })));
  await onEach(SERVERS, 'systemctl restart holdfast; holdfast certs renew');
  await onEach(['worker1', 'worker2'], 'holdfast certs renew');
  await lab.poweroff('worker2');
  await lab.node('server1').run('holdfast node remove worker2 --yes --force');
  const pids = () =>
    onEach(STAYING, "systemctl show --value -p MainPID holdfast 'holdfast-[!k]*' 'holdfast-kube-*' | sort");
  const before = await pids();
  const latest = Math.max(...(await expiries(STAYING)));
  const statuses = new Set();
  let renewed = false;
  const client = (async () => {
    while (!renewed) {
      const call = callAs('kubelet-client', 'https://127.0.0.1:6444/api/v1/nodes/worker1');
      statuses.add((await answerTo(lab.node('worker1'), call)).status);
    }
  })();
  const allRenewed = async () => expect(Math.min(...(await expiries(STAYING)))).toBeGreaterThan(latest);
  await eventually(allRenewed, { ...patience, interval: 5000 }).finally(() => {
    renewed = true;
  });
  await client;
  expect([...statuses]).toEqual([200]);
  expect(await pids()).toEqual(before);
});

test('a cluster that was off until its leaves expired recovers by itself, and a removed node does not', async () => {
  await lab.poweroff(...STAYING);
  const allExpired = Date.now() + 61_000;
  await eventually(async () => expect(Date.now()).toBeGreaterThan(allExpired), patience);
  await lab.poweron(...STAYING, 'worker2');
  await eventually(() => lab.apply(busyboxPod('after', 'exec sleep 999', { nodeName: 'worker1' })), patience);
  await eventually(async () => expect(await lab.kubectl('exec after -- echo works')).toBe('works'), patience);
  expect(Math.min(...(await expiries(STAYING)))).toBeGreaterThan(allExpired);
  await eventually(async () => {
    const { code, stdout } = await lab.node('worker2').attempt('holdfast certs list');
    expect(stdout).toContain('it was removed or replaced');
    expect(code).toBe(1);
  });
  expect(await lab.kubectl('get nodes --output=name')).not.toContain('worker2');
});
