import { expect, it } from 'vitest';
import type { Pod } from '../../../base/clients/kubernetes-types.ts';
import { type Budget, blockerOf, mustLeave, whyNotPermitted } from './drain-rules.ts';

function pod(owner: string | undefined, more: Partial<Pod> = {}): Pod {
  const ownerReferences = owner
    ? [{ apiVersion: 'apps/v1', kind: owner, name: 'web', uid: '1', controller: true }]
    : [];
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } as const;
  return { metadata: { name: 'web-1', namespace: 'shop', labels: { app: 'web' }, ownerReferences }, status, ...more };
}

function budget(spec: Budget['spec'], expectedPods: number, currentHealthy: number, desiredHealthy: number): Budget {
  const disruptionsAllowed = Math.max(0, currentHealthy - desiredHealthy);
  return {
    metadata: { name: 'web', namespace: 'shop', generation: 1 },
    spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
    status: { observedGeneration: 1, expectedPods, currentHealthy, desiredHealthy, disruptionsAllowed },
  };
}

function uncountable(message: string): Budget {
  const conditions = [{ type: 'DisruptionAllowed', status: 'False', reason: 'SyncFailed', message }] as const;
  return { ...budget({ maxUnavailable: 1 }, 0, 0, 0), status: { conditions } };
}

it("leaves a DaemonSet's running pods and mirror pods alone", () => {
  const mirror = { metadata: { name: 'static', annotations: { 'kubernetes.io/config.mirror': 'x' } } };
  const pods = [pod('DaemonSet'), mirror, pod('DaemonSet', { status: { phase: 'Failed' } }), pod('ReplicaSet')];
  expect(pods.map(mustLeave)).toEqual([false, false, true, true]);
});

it('needs permission for a bare pod or an emptyDir, unless the pod has ended', () => {
  const none = { force: false, deleteEmptyDirData: false };
  expect(whyNotPermitted(pod(undefined), none)).toContain('--force');
  expect(whyNotPermitted(pod('Job', { spec: { volumes: [{ name: 'a', emptyDir: {} }] } }), none)).toContain('emptyDir');
  expect(whyNotPermitted(pod(undefined, { status: { phase: 'Succeeded' } }), none)).toBeUndefined();
});

it.each([
  ['has room', [budget({ minAvailable: 1 }, 2, 2, 1)], undefined],
  ['waits for a replica', [budget({ minAvailable: 1 }, 2, 1, 1)], false],
  ['needs every replica', [budget({ minAvailable: 2 }, 2, 2, 2)], true],
  ['rounds up to every replica', [budget({ minAvailable: '60%' }, 2, 2, 2)], true],
  ['allows none', [{ ...budget({ maxUnavailable: 0 }, 0, 0, 0), status: {} }], true],
  ['has not been counted yet', [{ ...budget({ minAvailable: 1 }, 0, 0, 0), status: {} }], false],
  ['sets no number', [budget({}, 0, 0, 0)], true],
  ['is over a Job', [uncountable('jobs.batch does not implement the scale subresource')], true],
  ['has lost sight of an owner', [uncountable('found no controllers for pod "web-1"')], false],
  ['overlaps another', [budget({ minAvailable: 1 }, 2, 2, 1), budget({ selector: {} }, 9, 9, 1)], true],
  ['selects nothing', [budget({ selector: undefined, maxUnavailable: 0 }, 1, 1, 1)], undefined],
])('tells whether a budget that %s blocks for ever', (_, budgets, forever) => {
  expect(blockerOf(pod('ReplicaSet'), budgets)?.forever).toBe(forever);
});

it('knows that an unhealthy pod may go when the budget says so', () => {
  const unready = pod('ReplicaSet', { status: { phase: 'Running' } });
  expect(blockerOf(unready, [budget({ minAvailable: 1 }, 1, 0, 1)])).toBeDefined();
  expect(
    blockerOf(unready, [budget({ minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' }, 1, 0, 1)]),
  ).toBeUndefined();
});
