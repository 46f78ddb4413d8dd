import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import type { EtcdStatus } from '../../../base/clients/etcd.ts';
import type { Node } from '../../../base/clients/kubernetes-types.ts';
import { parseSources } from '../../../runtime/config/load.ts';
import { callRoute } from '../../../runtime/routes/call.ts';
import type { EtcdReport } from '../../etcd/report.ts';
import { etcdReport } from '../../etcd/routes.ts';
import { nodeReport } from '../routes.ts';
import { judgeCluster } from './judge.ts';
import { ask, type MemberObservation, type Observation } from './observation.ts';
import { sharedSettingsOf } from './settings.ts';

const names = ['a', 'b', 'c'];
const conditions = [{ type: 'Ready', status: 'True' }] as const;
const target = { node: 'c', address: '10.244.2.1', port: 6440 };
const inQuorum = {
  state: 'in-quorum',
  status: { clusterId: '1', leaderId: '0' } as EtcdStatus,
  members: names.map((name, id) => ({ id: String(id), name, peerUrls: [], isLearner: false })),
  alarms: [],
} satisfies EtcdReport;

function nodeOf(name: string, kubeletVersion = 'v1.34.3'): Node {
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  return { metadata: { name, labels }, status: { conditions, nodeInfo: { bootID: 'now', kubeletVersion } } };
}

function cluster(
  changes: Record<string, Partial<MemberObservation>> = {},
  rest: Partial<Observation> = {},
): Observation {
  return {
    members: names.map((name) => ({
      member: { name, role: 'server', address: '192.0.2.1', generation: 1, publicKey: '' },
      targets: [target],
      report: { value: { bootId: 'now', programs: [], unreachable: [], services: [] } },
      etcd: { value: inQuorum },
      api: { condition: 'ready' },
      ...changes[name],
    })),
    nodes: {
      value: names.map((name) => nodeOf(name)),
    },
    pods: { value: [{ metadata: { name: 'dns', labels: { 'k8s-app': 'kube-dns' } }, status: { conditions } }] },
    gossip: { value: names.map((name) => ({ name, address: '192.0.2.1', state: 'alive' })) },
    ...rest,
  };
}

function problemsOf(observation: Observation): string[] {
  const { healthy, checks } = judgeCluster(observation);
  const problems = checks.flatMap(({ id, problems }) =>
    problems.map(({ node, message }) => `${id} ${node}: ${message}`),
  );
  expect(healthy).toBe(problems.length === 0);
  return problems;
}

test('a sound cluster is healthy', () => {
  expect(problemsOf(cluster())).toEqual([]);
  expect(judgeCluster(cluster()).checks[1]?.summary).toBe('3 of 3 members are in quorum, led by a');
});

test('with the API down, the broken program comes first', () => {
  const api = { condition: 'unready', reason: 'failed checks: etcd' } as const;
  const programs = [{ name: 'etcd', phase: 'crash-looping', reason: 'no space left on device' }] as const;
  const observation = cluster(
    {
      a: { api, etcd: { value: { ...inQuorum, state: 'no-quorum' } } },
      b: {
        api,
        etcd: { value: { state: 'down', reason: 'refused' } },
        report: { value: { bootId: 'now', programs, unreachable: [] } },
      },
      c: { api, etcd: { error: 'timed out' }, report: { error: 'timed out' } },
    },
    { nodes: { error: 'timed out' }, pods: { error: 'timed out' } },
  );
  expect(problemsOf(observation)[0]).toBe('hosts b: etcd is crash-looping: no space left on device');
  expect(judgeCluster(observation).checks[1]?.summary).toMatch(/^no quorum: 1 of 3/);
});

test('an alarm names its member, and a stray member is named', () => {
  const members = [...inQuorum.members, { id: '255', name: '', peerUrls: [], isLearner: true }];
  const etcd = { value: { ...inQuorum, members, alarms: [{ memberId: '1', alarm: 'NOSPACE' }] } };
  expect(problemsOf(cluster({ a: { etcd } }))).toEqual([
    'etcd undefined: member ff is not a server in the roster',
    'etcd b: etcd has a NOSPACE alarm',
  ]);
});

test('a blocked tunnel is blamed on the path only while both hosts answer', () => {
  const a = { report: { value: { bootId: 'now', programs: [], unreachable: [target] } } };
  expect(problemsOf(cluster({ a }))).toEqual(['pod-traffic a: it cannot reach 10.244.2.1 on c']);
  expect(problemsOf(cluster({ a, c: { report: { error: 'off' } } }))).toEqual([
    'hosts c: its daemon does not answer: off',
  ]);
});

test('gossip is held against the nodes in both directions', () => {
  const value = ['a', 'b', 'stranger'].map((name) => ({ name, address: '192.0.2.1', state: 'alive' }));
  expect(problemsOf(cluster({}, { gossip: { value } }))).toEqual([
    'gossip c: gossip has it as unknown',
    'gossip stranger: it gossips, but is no node of this cluster',
  ]);
});

test('a Ready left over from before a power cut does not count', () => {
  const b = { report: { value: { bootId: 'later', programs: [], unreachable: [] } } };
  expect(problemsOf(cluster({ b }))).toEqual(['nodes b: its kubelet has not reported since the host booted']);
});

test('a pod that is not ready counts only while its Node exists', () => {
  const withPodOn = (nodeName: string): Observation => {
    const pod = { metadata: { name: 'lost', labels: { 'k8s-app': 'kube-dns' } }, spec: { nodeName } };
    return cluster({}, { pods: { value: [...(cluster().pods.value ?? []), pod] } });
  };
  expect(problemsOf(withPodOn('c'))).toEqual([expect.stringContaining('system-pods c: pod lost is not ready')]);
  expect(problemsOf(withPodOn('removed'))).toEqual([]);
});

test("a daemon's fault fails the cluster and its warning does not, each with its node and fix", () => {
  const withProblem = (severity: 'fault' | 'warning'): Observation => {
    const problems = [{ id: 'etcd-data-missing', severity, message: 'its data is not there', fix: 'Mount it.' }];
    return cluster({ b: { report: { value: { bootId: 'now', programs: [], unreachable: [], problems } } } });
  };
  const told = [{ node: 'b', id: 'etcd-data-missing', message: 'its data is not there', fix: 'Mount it.' }];
  expect(judgeCluster(withProblem('fault')).checks[1]).toMatchObject({ result: 'failed', problems: told });
  expect(judgeCluster(withProblem('warning'))).toMatchObject({ healthy: true, warnings: told });
});

test.for([{}, null, 7, [], { bootId: 'now', programs: [null], unreachable: [] }])(
  'the answer %j names its node',
  async (odd) => {
    const server = createServer((_, response) => response.setHeader('connection', 'close').end(JSON.stringify(odd)));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const { port } = server.address() as AddressInfo;
    const callee = { name: 'b', at: (path: string) => ({ url: `http://127.0.0.1:${port}${path}` }) };
    const b = {
      report: await ask(callRoute(callee, nodeReport, { targets: [] })),
      etcd: await ask(callRoute(callee, etcdReport, {})),
    };
    expect(problemsOf(cluster({ b }))).toEqual([
      expect.stringContaining("hosts b: its daemon's answer is malformed"),
      expect.stringContaining('etcd b: its daemon gives no report on etcd'),
    ]);
  },
);

test('only a host of which nothing is heard may be off', () => {
  const c = {
    report: { error: 'timed out' },
    etcd: { error: 'timed out' },
    api: { condition: 'unreachable' },
  } as const;
  const adviceWhen = (rest: Partial<Observation>) => judgeCluster(cluster({ c }, rest)).checks[0]?.problems[0]?.fix;
  expect(adviceWhen({})).not.toMatch(/it is on/);
  expect(adviceWhen({ gossip: { value: [] } })).toMatch(/it is on/);
});

test('a dead Service and a lost full-size packet are named with their node', () => {
  const value = {
    bootId: 'now',
    programs: [],
    unreachable: [],
    services: ['no'],
    tooLarge: [{ ...target, mtu: 1450 }],
  };
  expect(problemsOf(cluster({ a: { report: { value } } }))).toEqual([
    'pod-traffic a: full-size packets (1450 bytes) do not reach c, though small ones do',
    'services a: no',
  ]);
});

test("versions may differ as far as Kubernetes' skew policy allows", () => {
  const skewed = (...minors: number[]): (string | undefined)[] => {
    const value = [...names, 'worker'].map((name, index) => nodeOf(name, `v1.${minors[index]}.0`));
    return problemsOf(cluster({}, { nodes: { value } })).map((problem) => problem.split(':')[0]);
  };
  expect(skewed(34, 33, 33, 31)).toEqual([]);
  expect(skewed(34, 33, 33, 34)).toEqual(['versions worker']);
  expect(skewed(34, 34, 32, 30)).toEqual(['versions c', 'versions worker']);
});

test('a server without its label or its CoreDNS is named', () => {
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'coredns', uid: '1' }];
  const metadata = { name: 'dns', labels: { 'k8s-app': 'kube-dns' }, ownerReferences };
  const pods = { value: ['a', 'b'].map((nodeName) => ({ metadata, spec: { nodeName }, status: { conditions } })) };
  const nodes = { value: [nodeOf('a'), nodeOf('b'), { ...nodeOf('c'), metadata: { name: 'c' } }] };
  expect(problemsOf(cluster({}, { nodes, pods }))).toEqual([
    expect.stringContaining('nodes c: its Node lacks the label'),
    'system-pods c: it has no CoreDNS pod',
  ]);
});

test('holdfast and etcd may differ by one minor version', () => {
  const running = (holdfast: string, etcd: string): Partial<MemberObservation> => ({
    report: { value: { bootId: 'now', programs: [], unreachable: [], services: [], versions: { holdfast, etcd } } },
  });
  const members = { a: running('0.4.0', '3.4.16'), b: running('0.3.1', '3.5.16'), c: running('0.2.0', '3.6.0') };
  expect(problemsOf(cluster(members))).toEqual([
    'versions c: its holdfast is 0.2.0, too far behind 0.4.0 on a',
    'versions a: its etcd is 3.4.16, too far behind 3.6.0 on c',
  ]);
});

test('a sound cluster of release 0.1 is healthy', () => {
  const old = { report: { value: { bootId: 'now', programs: [], unreachable: [] } } };
  expect(problemsOf(cluster({ a: old, b: old, c: old }))).toEqual([]);
});

test('the odd server gets a warning that names the settings and their sources, and not their values', async () => {
  const running = async (text: string): Promise<Partial<MemberObservation>> => {
    const sources = [
      { name: 'ClusterConfig cluster', text: 'programs: {kube-apiserver: {extraArgs: {event-ttl: 2h}}}' },
      { name: 'config.yaml', text },
    ];
    const shared = sharedSettingsOf({ sources, config: await parseSources(sources) });
    return { report: { value: { bootId: 'now', programs: [], unreachable: [], ...shared } } };
  };
  const members = {
    a: await running('programs:\n  kube-apiserver: {extraArgs: {--event-ttl: 3h}}\n  kubelet: {config: {maxPods: 9}}'),
    b: await running('programs: {kube-apiserver: {extraArgs: {bind-address: 192.0.2.2}}}\nkubeProxy: {enabled: true}'),
    c: await running('node: {labels: {site: oslo}}\nstorage: {path: /mnt}'),
  };
  const message =
    "its config differs from b's in " +
    'programs.kube-apiserver.extraArgs.event-ttl (here: config.yaml:2; there: ClusterConfig cluster), ' +
    'programs.kubelet.config.maxPods (here: config.yaml:3; there: default)';
  expect(judgeCluster(cluster(members))).toMatchObject({ healthy: true, warnings: [{ node: 'a', message }] });
});

test('a broken program comes before the faults that follow from it on any node', () => {
  const problems = [{ id: 'api-unreachable', severity: 'fault', message: 'no API', fix: '' }] as const;
  const programs = [{ name: 'kube-apiserver', phase: 'crash-looping', reason: '' }];
  const value = { bootId: 'now', programs: [], unreachable: [], problems };
  const observation = cluster({ a: { report: { value } }, b: { report: { value: { ...value, programs } } } });
  expect(problemsOf(observation)[0]).toBe('hosts b: kube-apiserver is crash-looping');
});
