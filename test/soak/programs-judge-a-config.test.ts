import { expect, test } from 'vitest';
import type { Node } from '../../src/base/clients/kubernetes-types.ts';
import { taintText } from '../../src/features/nodes/configured-marks.ts';
import { DROP_IN } from '../support/config.ts';
import { untilHealthy } from '../support/faults.ts';
import { eventually, tell, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 3, workers: 1, blank: 1 });
const [server, worker, blank] = [lab.node('server1'), lab.node('worker1'), lab.node('blank1')];
const SOON = { timeout: 30_000 };
const CRI = 'io.containerd.grpc.v1.cri';

function check(programs: object): ReturnType<typeof server.attempt> {
  return server.attempt('holdfast config check -', { input: JSON.stringify({ programs }) });
}

async function marksOf(name: string): Promise<string[]> {
  const { metadata, spec } = await lab.get<Node>(`node ${name}`);
  const labels = Object.entries(metadata.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  return [...labels, ...(spec?.taints ?? []).map(taintText)].filter((mark) => mark.includes('try-')).sort();
}

function untilMarks(name: string, wanted: string[]): Promise<void> {
  return eventually(async () => expect(await marksOf(name)).toEqual(wanted), SOON);
}

tell('values are tried, shown and followed', () => import('../scenarios/values-are-tried-shown-and-followed.story.ts'));

test('good settings for all seven programs are taken, and asking leaves no trace', async () => {
  const pids = await untilHealthy(server);
  const result = await check({
    etcd: { extraArgs: { 'quota-backend-bytes': 4e9, 'log-outputs': '/var/traces/etcd.log' } },
    'kube-apiserver': { extraArgs: { 'event-ttl': '2h', 'audit-log-path': '/var/traces/a', 'logging-format': 'json' } },
    'kube-controller-manager': { extraArgs: { node_monitor_period: '4s', 'flex-volume-plugin-dir': '/var/traces/v' } },
    'kube-scheduler': { config: { percentageOfNodesToScore: 50 } },
    kubelet: { config: { maxPods: 200, podLogsDir: '/var/traces/logs' }, extraArgs: { 'cert-dir': '/var/traces/c' } },
    'kube-proxy': { config: { conntrack: { maxPerCore: 0 } }, extraArgs: { v: 2 } },
    containerd: { config: { plugins: { [CRI]: { max_concurrent_downloads: 5 } } }, extraArgs: { 'log-level': 'warn' } },
  });
  expect(result).toMatchObject({ code: 0, stderr: '' });
  expect(await server.run('ls -d /var/traces /run/holdfast/try-* 2>/dev/null || true')).toBe('');
  expect(await untilHealthy(server)).toEqual(pids);
});

test('what only a running program finds wrong is left to the trial', async () => {
  const result = await check({
    'kube-apiserver': { extraArgs: { 'token-auth-file': '/none', 'client-ca-file': '/none' } },
    kubelet: { config: { tlsCertFile: '/none' }, extraArgs: { 'client-ca-file': '/none' } },
    'kube-proxy': { extraArgs: { master: '100% "$HOME"' } },
  });
  expect(result).toMatchObject({ code: 0, stderr: '' });
});

test.each([
  ['etcd', { extraArgs: { 'snapshot-cuont': 5 } }, /snapshot-cuont .*did you mean "snapshot-count"/],
  ['etcd', { extraArgs: { 'heartbeat-interval': 'soon' } }, /heartbeat-interval .*invalid value "soon"/],
  ['kube-apiserver', { extraArgs: { 'event-ttl': 2, v: 1 } }, /event-ttl \(\S+ \S+\): .*missing unit/],
  ['kube-apiserver', { extraArgs: { 'feature-gates': 'Nope=true' } }, /feature-gates .*feature gate: Nope/],
  ['kube-apiserver', { extraArgs: { 'enable-admission-plugins': 'Nope' } }, /it: enable.*"Nope" is unknown\n/],
  ['kube-controller-manager', { extraArgs: { controllers: '*,nope' } }, /controllers .*"nope" is not in the list/],
  ['kube-controller-manager', { extraArgs: { 'kube-api-qsp': 5 } }, /did you mean "kube-api-qps"/],
  ['kube-scheduler', { config: { paralelism: 4 } }, /paralelism .*did you mean "parallelism"/],
  ['kube-scheduler', { config: { percentageOfNodesToScore: 200 } }, /percentageOfNodesToScore .*200/],
  ['kubelet', { extraArgs: { 'max-pod': 4 } }, /did you mean "max-pods"/],
  ['kubelet', { config: { maxPods: 'many' } }, /maxPods .*cannot unmarshal string/],
  ['kubelet', { config: { imageGCHighThresholdPercent: 200 } }, /Percent .*200 must be between 0 and 100, inclusive\n/],
  ['kubelet', { config: { authentication: { webhook: { enable: true } } } }, /webhook.enable \(standard input/],
  ['kube-proxy', { config: { conntrack: { maxPerCor: 1 } } }, /did you mean "maxPerCore"/],
  ['kube-proxy', { config: { mode: 'iptabels' } }, /config.mode .*iptabels/],
  ['containerd', { extraArgs: { 'log-levle': 'warn' } }, /did you mean "log-level"/],
  ['containerd', { config: { oom_scor: 1 } }, /did you mean "oom_score"/],
  ['containerd', { config: { oom_score: 'low' } }, /oom_score .*containerd refuses it/],
])('%s refuses %j', async (program, settings, words) => {
  const { code, stderr } = await check({ [program]: settings });
  console.log(stderr);
  expect(stderr).toMatch(words);
  expect(code).toBe(2);
});

test('a node that runs with a mistyped field is not refused another change', async () => {
  const text = 'programs: {kubelet: {config: {maxPod: 200}}}';
  await blank.write('/etc/holdfast/config.yaml', `${text}\nnode: {taints: 'try-first:NoSchedule'}`);
  await blank.run(['holdfast', 'join', await server.run('holdfast token create')]);
  await blank.write(DROP_IN, 'programs: {kubelet: {config: {podPidsLimit: 4096}}}');
  await blank.run('holdfast config check; holdfast config reload');
  console.log(await blank.run('holdfast config show'));
});

test('the taint that a worker joined with goes when it leaves its config', async () => {
  await untilMarks('blank1', ['try-first:NoSchedule']);
  await blank.run('sed -i /taints/d /etc/holdfast/config.yaml; holdfast config reload');
  await untilMarks('blank1', []);
});

test("a worker's file gives it no role, and no hold on an operator's taint", async () => {
  await lab.kubectl('taint node worker1 try-theirs=1:PreferNoSchedule');
  const labels = { 'node-role.kubernetes.io/try-role': 'yes' };
  for (const [step, taints] of [['try-theirs=1:PreferNoSchedule'], ['try-theirs=2:PreferNoSchedule'], []].entries()) {
    await worker.write(DROP_IN, JSON.stringify({ node: { labels: { ...labels, 'try-step': `${step}` }, taints } }));
    await worker.run('holdfast config reload');
    await untilMarks('worker1', [`try-step=${step}`, 'try-theirs=1:PreferNoSchedule']);
  }
  await eventually(
    async () => expect((await worker.attempt('holdfast status')).stdout).toContain('try-role=yes'),
    SOON,
  );
  await worker.run(`rm ${DROP_IN}; holdfast config reload`);
  await lab.kubectl('taint node worker1 try-theirs-');
  await untilMarks('worker1', []);
});

test("the cluster's role and taint reach a worker, whose own file cannot lift the taint", async () => {
  const apply = (node: object): Promise<string> => {
    const object = { apiVersion: 'holdfast.dev/v1', kind: 'ClusterConfig', metadata: { name: 'worker' } };
    return server.run('holdfast apply -f - --wait --yes', { input: JSON.stringify({ ...object, spec: { node } }) });
  };
  const [role, taint] = ['node-role.kubernetes.io/try-role', 'try-given=1:PreferNoSchedule'];
  await apply({ labels: { [role]: 'yes', 'try-site': 'oslo' }, taints: [taint] });
  await untilMarks('worker1', [`${role}=yes`, taint, 'try-site=oslo']);
  for (const [site, taints] of Object.entries({ bergen: [taint], bodo: [] })) {
    await worker.write(DROP_IN, JSON.stringify({ node: { labels: { 'try-site': site }, taints } }));
    await worker.run('holdfast config reload');
    await untilMarks('worker1', [`${role}=yes`, taint, `try-site=${site}`]);
  }
  expect(await worker.run('holdfast config show node')).toMatch(/try-site +\S+:1, over ClusterConfig worker +bodo/);
  await apply({});
  await untilMarks('worker1', ['try-site=bodo']);
  await eventually(async () => expect(await worker.run('holdfast status')).not.toContain('kubectl'), SOON);
});
