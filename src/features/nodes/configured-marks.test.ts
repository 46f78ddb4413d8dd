import { expect, test } from 'vitest';
import type { Labels, Node, Taint } from '../../base/clients/kubernetes-types.ts';
import { commandsFor, pendingChanges, settled } from './configured-marks.ts';

function node(labels: Labels, taints: Taint[] = []): Node {
  return { metadata: { name: 'worker1', labels }, spec: { taints } };
}

test('what an operator changed with kubectl stands while the config says the same as before', () => {
  const config = { labels: { site: 'oslo', rack: '7' }, taints: ['a=b:NoSchedule'] };
  expect(pendingChanges(config, config, node({ site: 'bergen' }))).toEqual({ labels: {}, taints: [] });
});

test('a label that leaves the config goes only if the Node still has the value that the config gave it', () => {
  const before = { labels: { site: 'oslo', rack: '7' }, taints: [] };
  const { labels } = pendingChanges(before, { labels: { row: '2' }, taints: [] }, node({ site: 'bergen', rack: '7' }));
  expect(labels).toEqual({ rack: null, row: '2' });
});

test('changed taints become one kubectl command, and stay pending until the Node has them', () => {
  const before = { labels: { site: 'oslo' }, taints: ['a=1:NoSchedule', 'b=1:NoExecute'] };
  const now = { labels: { site: 'bergen' }, taints: ['a=2:NoSchedule'] };
  const taints: Taint[] = [
    { key: 'a', value: '1', effect: 'NoSchedule' },
    { key: 'b', value: '1', effect: 'NoExecute' },
  ];
  const pending = pendingChanges(before, now, node({ site: 'bergen' }, taints));
  expect(commandsFor('worker1', pending)).toEqual([
    'kubectl taint node worker1 --overwrite a=2:NoSchedule b:NoExecute-',
  ]);
  expect(settled(before, now, pending)).toEqual({ labels: now.labels, taints: before.taints });
});
