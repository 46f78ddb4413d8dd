import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { clusterConfig } from '../../../../test/support/updates/cluster-config.ts';
import { machine } from '../../../../test/support/updates/machines.ts';
import { orderFor } from '../../../../test/support/updates/simulated-node.ts';
import { parseConfig, parseSources } from '../../../runtime/config/load.ts';
import { readManifests } from '../manifests/read.ts';
import { withFix } from '../node/local-fix.ts';
import { UNTOUCHED } from '../node/state.ts';
import { whyHeld } from '../rollout/evidence.ts';
import { locateRefusal } from '../rollout/foresight.ts';
import { heldByOtherPools, settingsInDoubt } from '../rollout/pool-order.ts';
import { digestOfClusterConfig, isUndoOutdated, targetOf } from '../rollout/undo.ts';
import { describeDisruption, disruptionBetween, needsAcceptedDowntime } from './disruption.ts';
import { canBeTried, NOTHING, type Rendered, render, verifyRendered } from './render.ts';
import { sourcesOf, withoutOutgrownRange } from './settings.ts';

const file = (spec: string, name = 'cluster'): string =>
  `apiVersion: holdfast.dev/v1\nkind: ClusterConfig\nmetadata: {name: ${name}}\nspec:\n  ${spec}\n`;
const rendered = (pool: string, spec: object): Rendered => render(pool, {}, [clusterConfig('cluster', spec)]);
const kubelet = (config: object): object => ({ programs: { kubelet: { config } } });
const FLAG = { programs: { 'kube-apiserver': { extraArgs: { 'event-ttl': '2h' } } } };

describe('a manifest', () => {
  test.each([
    ['ingres: {enabled: true}', 'c.yaml:5:3: unknown key "ingres"; did you mean "ingress"?'],
    ['node: {name: one}', "c.yaml:5:10: node.name is one host's own"],
    ['dnsDomain: corp', 'c.yaml:5:3: dnsDomain is fixed at init'],
    ['components: {versions: {kubernetes: 1.34.3}}', 'use "holdfast upgrade"'],
    ['programs: {etcd: {extraArgs: {name: x}}}', 'name cannot be honoured'],
    ['programs: {etcd: {extraArgs: {a: {{ b }}}}}', 'a key must be plain text'],
    ['\ningress: {enabled: true}', 'belongs under spec'],
  ])('with %j is refused', (spec, reason) => {
    expect(() => readManifests(file(spec), 'c.yaml')).toThrow(reason);
  });

  test.each([
    'proxy: {http: "http://me:hunter2@proxy:3128"}',
    'backup: {hook: [curl, "https://hunter2@example.org"]}',
    'programs: {kubelet: {environment: {HTTPS_PROXY: "me:hunter2@proxy"}}}',
    'programs: {kubelet: {environment: {AWS_SECRET_ACCESS_KEY: hunter2}}}',
    'programs: {containerd: {config: {registry: {configs: {a: {auth: {password: hunter2}}}}}}}',
  ])('with the secret in %s is refused, by kubectl too, and it is not repeated', (spec) => {
    const unquoted = /^(?!.*hunter2).*holds a secret/;
    expect(() => readManifests(file(spec), 'c.yaml')).toThrow(unquoted);
    expect(() => rendered('worker', parse(spec))).toThrow(unquoted);
  });

  test.each([
    'registries: {a.example: {username: me, passwordFile: /etc/p}}',
    'programs: {etcd: {extraArgs: {auth-token: simple}}}',
    'programs: {kube-controller-manager: {extraArgs: {use-service-account-credentials: true}}}',
    'programs: {kubelet: {environment: {GOOGLE_APPLICATION_CREDENTIALS: /etc/g.json}}}',
    'programs: {containerd: {config: {sandbox_image: "pause:3@sha256:00"}}}',
  ])('may hold %s', (spec) => {
    expect(readManifests(file(spec), 'c.yaml')).toHaveLength(1);
  });

  test('for a pool of workers holds nothing for servers, and no podRange', () => {
    expect(() => readManifests(file('backup: {keep: 1}', 'gpu'), 'c.yaml')).toThrow('is for servers');
    expect(() => readManifests(file('podRange: 10.244.0.0/15', 'master'), 'c.yaml')).toThrow('the same on every node');
  });

  test("means on a node what the same text means in a host's file", async () => {
    const value = fc.constantFrom('1.10', '0644', 'true', 'no', '2h', '"a: b"', '1e3', '[1, 2.0]', '""', 'null');
    const agrees = fc.asyncProperty(value, value, async (flag, field) => {
      const spec = `programs: {kubelet: {extraArgs: {a: ${flag}}, config: {b: ${field}}}}`;
      const { settings } = render('worker', {}, readManifests(file(spec), 'c.yaml')).host;
      expect(await parseSources(sourcesOf(settings))).toEqual(await parseConfig(spec, 'config.yaml'));
    });
    await fc.assert(agrees, { seed: 1, numRuns: 30 });
  });

  test("gives its line to a node's refusal", () => {
    const manifests = readManifests(file('programs: {kubelet: {config: {max: 1, maxPod: 2}}}'), 'c.yaml');
    const reason = 'programs.kubelet.config.maxPod=2 (ClusterConfig cluster): no such field';
    expect(locateRefusal('one', reason, manifests).message).toBe(`c.yaml:5:41: one refuses: ${reason}`);
  });
});

describe('a rendered config', () => {
  test("has the pool's settings over the cluster's, and no other pool's", async () => {
    const configs = [
      clusterConfig('a-pool', kubelet({ maxPods: 2 })),
      clusterConfig('cluster', kubelet({ maxPods: 1, podPidsLimit: 9 })),
      clusterConfig('worker', kubelet({ podPidsLimit: 3 })),
    ];
    const config = render('a-pool', {}, configs);
    const { programs } = await parseSources(sourcesOf(verifyRendered(config.name, config).host.settings));
    expect(programs.kubelet.config).toEqual({ maxPods: 2, podPidsLimit: 9 });
  });

  test("changes no byte of a program's settings by a value that the host overrides", async () => {
    const own = { name: 'config.yaml', text: 'programs: {kubelet: {config: {failSwapOn: false, maxPods: 9}}}' };
    const given = sourcesOf(rendered('worker', kubelet({ maxPods: 1 })).host.settings);
    expect(JSON.stringify(await parseSources([...given, own]))).toBe(JSON.stringify(await parseSources([own])));
  });

  test('for workers is untouched by what is for servers', () => {
    expect(rendered('worker', { ...FLAG, backup: { keep: 1 } })).toEqual(render('worker', {}, []));
  });

  test.each([
    ['master', FLAG, 'restart holdfast-kube-apiserver.service'],
    ['worker', { proxy: { http: 'http://proxy' } }, 'restart holdfast-containerd.service'],
    ['master', { ingress: { enabled: true }, allowKubeadmJoin: false }, 'no disruption'],
  ])('of %s with %j costs: %s', (pool, spec, cost) => {
    expect(describeDisruption(disruptionBetween(rendered(pool, {}), rendered(pool, spec)))).toBe(cost);
  });

  test('asks for downtime of a server that ran without it, and not of one that joined with it', () => {
    const costs = [rendered('master', {}), NOTHING].map((from) => disruptionBetween(from, rendered('master', FLAG)));
    expect(costs.map(needsAcceptedDowntime)).toEqual([true, false]);
  });

  test('keeps its settings under a local fix, and when the objects go missing', () => {
    const applied = rendered('master', FLAG);
    expect(withFix({ ...UNTOUCHED, applied }, [{}]).target.host.settings).toEqual(applied.host.settings);
    expect(whyHeld(machine('one').record, applied, rendered('master', {}))?.reason).toContain('event-ttl');
  });

  test.each([
    ['10.244.0.0/16', undefined],
    ['10.244.0.0/15', '10.244.0.0/15'],
    ['10.244.0.0/14', '10.244.0.0/14'],
  ])('with the podRange %s gives a node that has a /15 the range %s', async (podRange, given) => {
    const sources = sourcesOf(rendered('worker', { podRange }).host.settings);
    expect((await parseSources(withoutOutgrownRange({ podRange: '10.244.0.0/15' }, sources))).podRange).toBe(given);
  });

  test('is not tried on the programs before a file that it names is there', () => {
    const to = rendered('worker', kubelet({ resolvConf: '/etc/mine' }));
    const withFile = { ...to, host: { ...to.host, files: [{ path: '/etc/mine' }] } };
    expect([to, withFile].map((each) => canBeTried(NOTHING, each))).toEqual([true, false]);
  });
});

describe('pools', () => {
  const [old, bad] = [rendered('master', {}), rendered('master', kubelet({ maxPods: 1 }))];
  const named = (name: string | undefined): Rendered => (name === bad.name ? bad : old);
  const cost = (from?: string, to?: string) => disruptionBetween(named(from), named(to));
  const order = orderFor(bad, 'one');
  const halt = { node: 'server1', config: bad.name, resumedAt: '', reason: '' };
  const idle = [machine('server1')];
  const master = { metadata: { name: 'master' } };
  const ordering = { actions: [{ type: 'order', node: 'server1', reboot: undefined, first: true }] as const };

  test.each([
    ['is trying it', settingsInDoubt(master, [machine('server1', { spec: { order } })], cost)],
    ['is about to', settingsInDoubt(master, idle, cost, { plan: { ...ordering, halt: undefined }, target: bad.name })],
    ['has failed with it', settingsInDoubt(master, idle, cost, { plan: { actions: [], halt }, target: bad.name })],
  ])('wait with a setting, and only with that, while a node of another %s', (_, doubts) => {
    const others = { serverCount: 3, servers: undefined, machines: [], lacksRelease: () => false, doubts };
    const held = (pool: string, spec: object): string | undefined =>
      heldByOtherPools(pool, disruptionBetween(old, rendered(pool, spec)), others);
    expect(held('worker', kubelet({ maxPods: 1 }))).toContain('server1');
    expect(held('worker', kubelet({ podPidsLimit: 1 }))).toBeUndefined();
    expect(held('master', kubelet({ maxPods: 1 }))).toBeUndefined();
  });

  test("keep the cluster's config undone through an edit of their own", async () => {
    const own = clusterConfig('master', FLAG);
    const edited = render('master', {}, [clusterConfig('cluster', kubelet({ maxPods: 1 })), own]);
    const spec = { undo: { to: old.name, insteadOf: bad.name, clusterConfig: 'as it is' } };
    expect(await targetOf(spec, edited, async (name) => named(name))).toEqual(render('master', {}, [own]));
  });

  test("end an undo at any edit of the cluster's config", () => {
    const [undone, mended] = [[clusterConfig('cluster', FLAG)], [clusterConfig('cluster', {})]];
    const spec = { undo: { to: '', insteadOf: '', clusterConfig: digestOfClusterConfig(undone) } };
    expect([undone, mended].map((configs) => isUndoOutdated(spec, configs))).toEqual([false, true]);
  });
});
