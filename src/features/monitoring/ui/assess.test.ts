import { expect, test } from 'vitest';
import { poolOf, ScriptedCluster } from '../../../../test/support/scripted-cluster.ts';
import { assess, type Picture } from './assess.ts';

function after(change: (cluster: ScriptedCluster) => unknown): Picture {
  const cluster = new ScriptedCluster(5);
  change(cluster);
  return assess(cluster.facts());
}

function unwell({ nodes }: Picture): string[] {
  return nodes.filter(({ health }) => health !== 'healthy').map(({ name }) => name);
}

function powerOff(cluster: ScriptedCluster, name: string): void {
  Object.assign(cluster.node(name), { silence: new Error('it does not answer'), gossip: 'dead' });
}

function stopDaemon(cluster: ScriptedCluster, name: string): void {
  Object.assign(cluster.node(name), {
    silence: Object.assign(new Error('refused'), { code: 'ECONNREFUSED' }),
    gossip: 'dead',
  });
}

function rolling(cluster: ScriptedCluster, name: string, state: string): void {
  cluster.pools = [poolOf('master', 3, { updatedMachineCount: 1, nodes: [{ name, state, waitingFor: '' }] })];
}

test('a well cluster is green, but not before it has been tried and every node has been heard', () => {
  const facts = new ScriptedCluster(5).facts();
  expect(assess(facts)).toMatchObject({ verdict: { tone: 'good' }, findings: [], wantsTrial: false });
  expect(assess({ ...facts, trial: undefined }).verdict.text).toBe('Checking');
  expect(assess({ ...facts, api: { ...facts.api, isBehind: true } }).verdict.text).toBe('Checking');
  for (const unheard of facts.nodes) {
    const nodes = facts.nodes.map((node) => (node === unheard ? { ...node, answer: undefined } : node));
    expect(assess({ ...facts, nodes }).verdict.text).toBe('Checking');
  }
});

const condition = (type: string, message: string) => ({ conditions: [{ type, status: 'True' as const, message }] });
const halt = { node: 'worker1', config: 'a', resumedAt: '', reason: 'rolled back' };
const maintenance = { since: '2026-01-01T10:00:00Z', by: 'ada', reason: 'a new disk' };

test.each<[string, string, RegExp, (cluster: ScriptedCluster) => unknown]>([
  ['a NotReady Node whose daemon is content', 'bad', /not Ready/, (c) => c.setNode('worker1', { ready: false })],
  ['a cordon', 'warn', /Cordoned/, (c) => c.setNode('worker1', { cordoned: true })],
  ['maintenance', 'warn', /In maintenance/, (c) => Object.assign(c.node('worker1').overview.status, { maintenance })],
  ['an invalid pool', 'bad', /is invalid: no/, (c) => c.pools.push(poolOf('a', 1, condition('RenderDegraded', 'no')))],
  ['drift', 'warn', /is degraded: drifted/, (c) => c.pools.push(poolOf('a', 1, condition('Degraded', 'drifted')))],
  ['a halt', 'bad', /is halted: worker1 rolled back/, (c) => c.pools.push(poolOf('a', 1, { halt }))],
  [
    'a Service out of reach',
    'bad',
    /no route/,
    (c) => Object.assign(c.node('worker1').tried, { services: ['no route'] }),
  ],
  ['an API that is down', 'bad', /API does not answer/, (c) => Object.assign(c, { apiIsDown: true })],
])('%s is never green', (_, tone, title, change) => {
  const { verdict, findings } = after(change);
  expect(verdict.tone).toBe(tone);
  expect(findings[0]?.title).toMatch(title);
});

test("with the server's own daemon stopped, the other nodes are still healthy", () => {
  const picture = after((cluster) => {
    stopDaemon(cluster, 'server1');
    cluster.gossipError = 'the holdfast daemon is not running';
  });
  expect(unwell(picture)).toEqual(['server1']);
});

test('a stopped daemon is told from a dead host, and each is one finding', () => {
  const { findings } = after((cluster) => {
    powerOff(cluster, 'server2');
    stopDaemon(cluster, 'worker1');
  });
  expect(findings).toMatchObject([
    { title: 'A node is down or cut off', nodes: ['server2'], fix: expect.stringContaining('that it is on') },
    { title: 'A daemon does not answer', nodes: ['worker1'], fix: expect.stringContaining('systemctl status') },
  ]);
});

test('a cause quotes its program and line, and comes before what follows from it', () => {
  const { findings } = after((cluster) => {
    for (const [index, name] of ['server2', 'server3'].entries()) {
      cluster.setProgram(name, 'kube-apiserver', {
        phase: 'crash-looping',
        log: [`Error: unknown flag: --slip${index}`],
      });
    }
    for (const name of ['server1', 'worker1']) {
      cluster.node(name).overview.status.problems = [
        { id: 'api-unreachable', severity: 'fault', message: 'no API', fix: '' },
      ];
    }
  });
  expect(findings).toMatchObject([
    { title: expect.stringMatching(/^kube-apiserver: /), quote: 'Error: unknown flag: --slip0', nodes: ['server2'] },
    { quote: 'Error: unknown flag: --slip1', nodes: ['server3'] },
    { id: 'api-unreachable', nodes: ['server1', 'worker1'] },
  ]);
});

test.each([
  ['Rebooting', 'Rolling out'],
  ['Draining', 'Not healthy'],
  ['RollingBack', 'Not healthy'],
])('a server that is away while %s: %s', (state, text) => {
  const { verdict } = after((cluster) => {
    rolling(cluster, 'server2', state);
    powerOff(cluster, 'server2');
    cluster.setNode('server2', { ready: false });
  });
  expect(verdict.text).toBe(text);
});

test('an update excuses neither a crash loop nor a fault that the daemon states', () => {
  const crashing = after((cluster) => {
    rolling(cluster, 'server2', 'Verifying');
    cluster.setProgram('server2', 'kubelet', { phase: 'crash-looping' });
  });
  const full = after((cluster) => {
    rolling(cluster, 'server2', 'Verifying');
    cluster.node('server2').overview.status.problems = [
      { id: 'disk-full', severity: 'fault', message: 'full', fix: '' },
    ];
  });
  expect([crashing.verdict.tone, full.verdict.tone]).toEqual(['bad', 'bad']);
});

test('what a trial found of a node that was away is not held against it, or against the others', () => {
  const cluster = new ScriptedCluster(5);
  cluster.node('worker1').tried = { services: ['no route'] };
  cluster.node('worker2').tried = { unreachable: [{ node: 'worker1', address: '10.42.3.1', port: 6440 }] };
  expect(unwell(assess(cluster.facts()))).toEqual(['worker1', 'worker2']);
  const trial = { observation: cluster.observe(), spoilt: new Set(['worker1']) };
  expect(assess({ ...cluster.facts(), trial })).toMatchObject({ findings: [], wantsTrial: true });
});
