import { expect, test } from 'vitest';
import { measure, questionIn } from './resources.ts';
import { sampleOf } from './usage.ts';

const time = '2030-01-01T00:10:00Z';
const memory = { workingSetBytes: 2048 };
const old = { name: 'old', startTime: '2030-01-01T00:00:00Z', cpu: { time, usageNanoCores: 5 }, memory };
const fresh = { name: 'new', startTime: '2030-01-01T00:09:41Z', cpu: { time, usageCoreNanoSeconds: 2e9 }, memory };
const metadata = { name: 'web', namespace: 'shop', labels: { app: 'web' } };

function podWith(...containers: object[]): ReturnType<typeof measure> {
  const sample = sampleOf({ node: old, pods: [{ podRef: { uid: 'u' }, containers }] });
  return measure({ metadata, node: 'a', pod: 'u' }, sample, 'v1beta1');
}

test("a pod has the kubelet's rates, and a new container its average so far", () => {
  expect(podWith(old, fresh)).toEqual({
    cells: ['web', '100000005n', '4Ki', '20s'],
    object: {
      kind: 'PodMetrics',
      apiVersion: 'metrics.k8s.io/v1beta1',
      metadata: { ...metadata, creationTimestamp: time },
      timestamp: time,
      window: '20s',
      containers: [
        { name: 'old', usage: { cpu: '5n', memory: '2Ki' } },
        { name: 'new', usage: { cpu: '100000000n', memory: '2Ki' } },
      ],
    },
  });
});

test('a pod is left out unless all of its containers are measured', () => {
  expect(podWith()).toBeUndefined();
  expect(podWith(old, { ...fresh, startTime: old.startTime })).toBeUndefined();
  expect(podWith(old, { ...old, memory: { workingSetBytes: 0 } })).toBeUndefined();
  expect(podWith(old, { name: 'blank', startTime: null })).toBeUndefined();
});

test("a node's figures do not stand in for a pod's, and nonsense is refused", () => {
  const sample = sampleOf({ node: old, pods: null });
  expect(measure({ metadata, node: 'a' }, sample, 'v1')?.object).toMatchObject({ usage: { cpu: '5n', memory: '2Ki' } });
  expect(measure({ metadata, node: 'a', pod: 'u' }, sample, 'v1')).toBeUndefined();
  expect(() => podWith({ ...old, cpu: { time, usageNanoCores: -1 } })).toThrow();
});

test('paths name what is asked, and no others are taken', () => {
  const asked = (path: string): unknown => questionIn(`/apis/metrics.k8s.io/${path}`);
  expect(asked('v1/nodes/a.example')).toEqual({ version: 'v1', resource: 'nodes', name: 'a.example' });
  expect(asked('v1beta1/pods')).toEqual({ version: 'v1beta1', resource: 'pods' });
  expect(asked('v1/namespaces/pods/pods/nodes')).toMatchObject({ resource: 'pods', namespace: 'pods', name: 'nodes' });
  const others = [
    'v2/pods',
    'v1/pods/web',
    'v1/namespaces/a/nodes',
    'v1/namespaces/../pods',
    'v1/nodes/a,b',
    'v1/nodes/a/b',
  ];
  expect(others.filter(asked)).toEqual([]);
});
