import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../base/time.ts';
import { strandedPods } from './stranded-pods.ts';
import { looksLikeOutage, patienceOf } from './upkeep.ts';

test('dead workers get ten minutes at least, and are spared when many fall silent together', () => {
  expect([patienceOf('1ms'), patienceOf('1h')]).toEqual([10 * MINUTE, HOUR]);
  expect([looksLikeOutage(1, 1), looksLikeOutage(3, 9)]).toEqual([false, false]);
  expect([looksLikeOutage(2, 2), looksLikeOutage(4, 9)]).toEqual([true, true]);
});

test('a silent node strands the pods that could run twice, unless it is known to be off', () => {
  const pod = (name: string, kind: string, phase: 'Running' | 'Succeeded') => ({
    metadata: { name, namespace: 'app', ownerReferences: [{ apiVersion: 'v1', kind, name, uid: name }] },
    status: { phase },
  });
  const pods = [
    pod('db-0', 'StatefulSet', 'Running'),
    pod('logs', 'DaemonSet', 'Running'),
    pod('job', 'Job', 'Succeeded'),
  ];
  const node = (key: string) => ({
    metadata: { name: 'a' },
    spec: { taints: [{ key, effect: 'NoExecute' as const }] },
  });
  expect(strandedPods(node('node.kubernetes.io/unreachable'), pods)).toEqual(['app/db-0']);
  expect(strandedPods(node('node.kubernetes.io/out-of-service'), pods)).toEqual([]);
});
