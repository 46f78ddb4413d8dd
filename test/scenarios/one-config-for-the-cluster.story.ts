import { expect, test } from 'vitest';
import { eventually, lab } from '../support/scenario.ts';
import { clusterConfig, podRoom } from '../support/updates/cluster-config.ts';
import { Operator } from '../support/updates/operator.ts';

const operator = new Operator(lab);
const [server, worker] = [lab.node('server1'), lab.node('worker1')];
const HEAD = 'apiVersion: holdfast.dev/v1\nkind: ClusterConfig\nmetadata: {name: cluster}\nspec:\n';

test('a flag that the real program lacks is refused with its line, and nothing is stored', async () => {
  const text = `${HEAD}  programs:\n    kube-apiserver:\n      extraArgs:\n        event-tll: 2h\n`;
  const { code, stderr } = await operator.holdfast('apply -f - --wait', text);
  expect(code, stderr).toBe(2);
  expect(stderr).toMatch(/:8:9: server\d refuses: \S+event-tll="2h".*did you mean "event-ttl"/);
  expect(await lab.kubectl('get clusterconfigs --output=name')).toBe('');
});

test("a pool's settings reach its kubelet and its Node, and leave with the object", async () => {
  const node = { labels: { 'node-restriction.kubernetes.io/site': 'oslo' } };
  const config = clusterConfig('worker', { node, programs: { kubelet: { config: { maxPods: 77 } } } });
  expect(await operator.apply([config], '--timeout 60s')).toContain('worker1: restart holdfast-kubelet.service');
  await eventually(async () => expect(await podRoom(server, 'worker1')).toBe('77'));
  expect(await lab.kubectl('get node worker1 --show-labels')).toContain('site=oslo');

  const unasked = await operator.attemptApply([clusterConfig('worker', { node })]);
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining('out: programs.kubelet.config.maxPods.') });
  expect(await lab.kubectl('get clusterconfig worker --output=jsonpath={..maxPods}')).toBe('77');

  await lab.kubectl('delete clusterconfig worker');
  await operator.settle();
  expect(await worker.run('cat /var/lib/holdfast/programs/kubelet/config.json')).not.toContain('"maxPods": 77');
  expect(await lab.kubectl('get node worker1 --show-labels')).not.toContain('site=oslo');
});
