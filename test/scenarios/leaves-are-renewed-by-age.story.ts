import { expect, test } from 'vitest';
import { eventsOf } from '../support/faults.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, lab } from '../support/scenario.ts';

const servers = ['server1', 'server2', 'server3'].map((name) => lab.node(name));
const nodes = [...servers, lab.node('worker1')];
const SHORT_LIVES = '/etc/holdfast/config.d/short-lives.yaml';
const PIDS = "systemctl show --value -p MainPID holdfast 'holdfast-[!k]*' holdfast-kube-apiserver | sort";
const DAY = 86_400_000;

const onEach = (some: readonly TestNode[], script: string): Promise<string[]> =>
  Promise.all(some.map((node) => node.run(script)));

async function expiriesOn(node: TestNode): Promise<number[]> {
  const list = await node.json<{ certificates: { kind: string; expires: string }[] }>('holdfast certs list --json');
  const leaves = list.certificates.filter(({ kind }) => kind === 'leaf');
  expect(leaves).not.toEqual([]);
  return leaves.map(({ expires }) => Date.parse(expires));
}

test('servers and a worker renew every leaf at half its life, and neither etcd nor an API server restarts', async () => {
  await onEach(servers, `echo 'certificates: {lifetime: 1m}' > ${SHORT_LIVES}; systemctl restart holdfast`);
  const since = new Date().toISOString();
  await Promise.all(
    nodes.map(async (node) => {
      await eventually(() => node.run('holdfast certs renew'));
      expect(Math.max(...(await expiriesOn(node)))).toBeLessThan(Date.now() + 61_000);
    }),
  );
  // The next leaves last a year again, so that the lab stays usable.
  await onEach(servers, `rm ${SHORT_LIVES}; systemctl restart holdfast`);
  const before = await onEach(nodes, PIDS);

  for (const node of nodes) {
    const renewed = async (): Promise<void> => {
      expect(Math.min(...(await expiriesOn(node)))).toBeGreaterThan(Date.now() + 300 * DAY);
      const events = await eventsOf(node, '--component=certificates');
      const unasked = events.filter(({ time, requestedBy }) => time > since && requestedBy === 'holdfast');
      expect(unasked).toContainEqual(expect.objectContaining({ action: 'renewed' }));
      expect(unasked.flatMap(({ evidence }) => evidence).join()).toContain('half');
    };
    await eventually(renewed, { timeout: 90_000, interval: 2000 });
  }
  expect(await onEach(nodes, PIDS)).toEqual(before);
  await eventually(() => lab.kubectl('get --raw /api/v1/nodes/worker1/proxy/healthz'));
});
