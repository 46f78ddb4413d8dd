import { expect, test } from 'vitest';
import { parseSources } from '../../runtime/config/load.ts';
import type { NodeState } from '../../runtime/state.ts';
import { type ShownValue, valuesInForce } from './shown.ts';

async function show(role: string, fromCluster: string, own: string): Promise<ShownValue[]> {
  const sources = [
    { name: 'ClusterConfig cluster', text: fromCluster },
    { name: 'config.yaml', text: own },
  ];
  const cluster = { clusterName: 'edge', podRange: '10.244.0.0/16', serviceRange: '10.96.0.0/16' };
  const state = { node: { name: 'one', role, address: '192.0.2.1' }, cluster } as NodeState;
  return valuesInForce({ sources, config: await parseSources(sources) }, state);
}

test('each value has its source, and says what it overrides, however a flag is spelt', async () => {
  const values = await show(
    'server',
    'programs: {kubelet: {config: {maxPods: 200}, extraArgs: {v: 1}}}\nbackup: {keep: 3}',
    'backup:\n  keep:\nprograms:\n  kubelet:\n    extraArgs: {--v: 2}',
  );
  expect(values).toEqual(
    expect.arrayContaining([
      { name: 'clusterName', value: 'edge', source: 'init', overrides: [] },
      { name: 'backup.every', value: '12h', source: 'default', overrides: [] },
      { name: 'backup.keep', value: 3, source: 'ClusterConfig cluster', overrides: [] },
      {
        name: 'programs.kubelet.extraArgs.v',
        value: ['2'],
        source: 'config.yaml:5',
        overrides: ['ClusterConfig cluster'],
      },
    ]),
  );
});

test.each([
  ['server', ['config.yaml:1']],
  ['worker', ['ClusterConfig cluster', 'config.yaml:1']],
])('on a %s with taints of its own, those of %j are in force', async (role, sources) => {
  const values = await show(role, 'node: {taints: a:NoSchedule}', 'node: {taints: b:NoSchedule}');
  expect(values.filter(({ name }) => name === 'node.taints').map(({ source }) => source)).toEqual(sources);
});

test('no secret is shown, and a path to one is', async () => {
  const own = `
    proxy: {http: 'http://me:hush@proxy.example.org', https: 'http://hush@proxy.example.org'}
    backup: {hook: [upload, -p, hush], passphraseFile: /etc/phrase}
    ingress: {extraArgs: {certificatesresolvers.a.acme.eab.hmacEncoded: hush, providers.consul.token: hush}}
    programs:
      etcd: {environment: {ANYTHING: hush}}
      kubelet: {config: {staticPodURLHeader: {X-Mine: [hush]}}}
      containerd: {config: {plugins: {cri: {registry: {configs: {a: {auth: {password: hush}}}}}}}}`;
  const shown = JSON.stringify(await show('server', '', own));
  expect(shown).not.toContain('hush');
  expect(shown).toMatch(/ANYTHING.*proxy\.example\.org.*\/etc\/phrase.*upload/);
});
