import { expect, test } from 'vitest';
import { type NodeVersions, planUpgrade, whyNotSupported } from './plan.ts';
import { readVersions } from './survey.ts';

test('lists servers first, and only what each node runs and lacks', () => {
  const nodes: NodeVersions[] = [
    { name: 'a', role: 'worker', versions: { kubernetes: '1.33.4' } },
    { name: 'b', role: 'server', versions: { kubernetes: '1.34.3', etcd: '3.4.16' } },
  ];
  expect(planUpgrade(nodes, { kubernetes: '1.34', etcd: '3.5.16' })).toEqual([
    { node: 'b', role: 'server', component: 'etcd', from: '3.4.16', to: '3.5.16' },
    { node: 'a', role: 'worker', component: 'kubernetes', from: '1.33.4', to: '1.34' },
  ]);
});

const plan = (role: NodeVersions['role'], component: string, from: string, to: string): unknown =>
  planUpgrade([{ name: 'n', role, versions: { [component]: from } }], { [component]: to });

test.each([
  ['server', 'kubernetes', '1.33.4', '1.35.0', 'go to 1.34 first'],
  ['server', 'kubernetes', '1.34.3', '1.33.4', 'cannot go back'],
  ['server', 'kubernetes', '1.34.3', '2.34.0', 'major'],
  ['worker', 'kubernetes', '1.33.4', '1.37.0', 'three minor versions'],
  ['server', 'etcd', '3.4.16', '3.6.5', 'go to 3.5 first'],
  ['server', 'etcd', '3.5.16', '3.6.5', 'go to 3.5.32'],
  ['server', 'etcd', '3.6.5', '3.7.0', 'go to 3.6.11'],
  ['server', 'etcd', '3.5.16', '3.4.16', 'cannot go back'],
  ['worker', 'holdfast', '0.1.0-aaaaaaaaaaaa', '0.3.0-bbbbbbbbbbbb', 'adjacent'],
] as const)('refuses to take a %s from %s %s to %s', (role, component, from, to, reason) => {
  expect(() => plan(role, component, from, to)).toThrow(reason);
});

test.each([
  ['server', 'kubernetes', '1.34.3', '1.34.1'],
  ['worker', 'kubernetes', '1.34.3', '1.33.4'],
  ['server', 'etcd', '3.5.32', '3.6.5'],
  ['worker', 'containerd', '1.6.20', '2.2.2'],
  ['server', 'holdfast', '0.2.0-aaaaaaaaaaaa', '0.1.0-bbbbbbbbbbbb'],
] as const)('takes a %s from %s %s to %s', (role, component, from, to) => {
  expect(plan(role, component, from, to)).toHaveLength(1);
});

test("a node checks the step from its own versions, and a worker the API's version too", () => {
  const [old, next] = [{ kubernetes: '1.33.4' }, { kubernetes: '1.34.3' }];
  expect(whyNotSupported('server', { etcd: '3.6.5' }, { ...next, etcd: '3.5.32' })).toContain('cannot go back');
  expect(whyNotSupported('worker', old, next, '1.33.9')).toContain('newer than the API server');
  expect(whyNotSupported('worker', old, next, '1.34.0')).toBeUndefined();
});

test.each([null, 7, {}, [], { kubernetes: 1, holdfast: '0.1.0' }])('names a node that answers %j', (answer) => {
  expect(() => readVersions('worker7', answer)).toThrow('worker7 does not say which versions it runs');
});
