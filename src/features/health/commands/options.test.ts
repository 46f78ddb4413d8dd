import { expect, test } from 'vitest';
import { componentName, parseSince } from './options.ts';

test('--since takes a duration or a time', () => {
  expect(parseSince('90s', 100_000).getTime()).toBe(10_000);
  expect(parseSince('2026-03-01T14:30:00+01:00').toISOString()).toBe('2026-03-01T13:30:00.000Z');
  expect(parseSince('2026-03-01 14:30')).toEqual(new Date(2026, 2, 1, 14, 30));
  expect(parseSince('2026-03-01')).toEqual(new Date(2026, 2, 1));
});

test.each(['', '5', 'yesterday', '2026-02-30', '2026-03-01 25:00', '-5m'])('--since refuses %j', (text) => {
  expect(() => parseSince(text)).toThrow('neither a duration nor a time');
});

test('a component goes by the names that people have at hand', () => {
  const names = ['apiserver', 'API-server', 'holdfast-kubelet.service', 'holdfast.service', 'etcd'];
  expect(names.map(componentName)).toEqual(['kube-apiserver', 'kube-apiserver', 'kubelet', 'daemon', 'etcd']);
});
