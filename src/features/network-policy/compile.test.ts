import { expect, test } from 'vitest';
import { asStored } from '../../base/data.ts';
import { compile, type Ruleset } from './compile.ts';
import { evaluate } from './model/evaluate.ts';
import { HOSTS, PORTS, randomCluster, STRANGER, siteOf } from './model/random.ts';
import { type Connection, specAllows } from './model/spec.ts';
import type { PodFacts, Policy } from './objects.ts';
import { type Cluster, resolve } from './resolve.ts';
import { PROTOCOLS, viewSchema } from './view.ts';

function rulesetOf(cluster: Cluster, node: string, site = siteOf(cluster, node)): Ruleset {
  return compile(viewSchema.parse(asStored(resolve(cluster)(node))), site);
}

function passes(ruleset: Ruleset, chain: string, from: string, to: string, port = 80): boolean {
  return evaluate(ruleset, chain, { from, to, protocol: 'TCP', port }).passes;
}

test('the compiled rules agree with the specification on random policies, in a bounded number of steps', () => {
  const tally = { allowed: 0, refused: 0, mostSteps: 0 };
  const kinds = [
    ...PROTOCOLS.flatMap((protocol) => PORTS.map((port) => ({ protocol, port }))),
    { protocol: 'ICMP', port: 80 } as const,
  ];
  for (let seed = 1; seed <= 200; seed++) {
    const cluster = randomCluster(seed, 3);
    const rulesets = new Map(HOSTS.map(({ name }) => [name, rulesetOf(cluster, name)]));
    const sideAllows = (chain: string, address: string, connection: Connection): boolean => {
      const ruleset = rulesets.get(cluster.pods.find((pod) => pod.address === address)?.node ?? '');
      const { passes = true, steps = 0 } = ruleset ? evaluate(ruleset, chain, connection) : {};
      tally.mostSteps = Math.max(tally.mostSteps, steps);
      return passes;
    };
    for (const { address: pod = '', node } of cluster.pods) {
      const otherNode = node === 'a' ? ['192.0.2.2', '10.244.1.0'] : ['192.0.2.1', '10.244.0.1'];
      const others = [STRANGER, ...otherNode];
      const pairs = [
        ...[...cluster.pods.map(({ address = '' }) => address), ...others].map((to) => ({ from: pod, to })),
        ...others.map((from) => ({ from, to: pod })),
      ];
      for (const connection of pairs
        .filter(({ from, to }) => from !== to)
        .flatMap((pair) => kinds.map((kind) => ({ ...pair, ...kind })))) {
        const allowed =
          sideAllows('egress', connection.from, connection) && sideAllows('ingress', connection.to, connection);
        if (allowed !== specAllows(cluster, connection)) {
          expect.fail(`seed ${seed} ${allowed ? 'allows' : 'refuses'} ${JSON.stringify(connection)}`);
        }
        tally[allowed ? 'allowed' : 'refused']++;
      }
    }
  }
  expect(Math.min(tally.allowed, tally.refused)).toBeGreaterThan(20_000);
  expect(tally.mostSteps).toBeLessThanOrEqual(12);
});

function pod(name: string, node: string, address: string | undefined, namespace = 'shop'): PodFacts {
  return { key: `${namespace}/${name}`, namespace, node, labels: { app: name }, namedPorts: [], address };
}

const [DB, WEB, OTHER] = ['10.244.0.2', '10.244.1.2', '10.244.1.3'];
const onlyWeb: Policy = {
  namespace: 'shop',
  podSelector: { matchLabels: { app: 'db' } },
  policyTypes: ['Ingress'],
  ingress: [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }],
};
const shop: Cluster = {
  policies: [onlyWeb],
  pods: [pod('db', 'a', DB), pod('web', 'b', WEB), pod('other', 'b', OTHER)],
  namespaces: new Map([['shop', {}]]),
  hosts: HOSTS,
  reports: new Map(),
};

test('an address that the node does not know, and a pod that no server has described, are closed both ways', () => {
  const site = siteOf(shop, 'b');
  const newcomer = { key: 'shop/new', address: '10.244.1.4', link: 'veth4' };
  const ruleset = rulesetOf(shop, 'b', { ...site, attachments: [...site.attachments, newcomer] });
  const verdicts = [WEB, newcomer.address, '10.244.1.5'].map((address) => [
    passes(ruleset, 'ingress', STRANGER, address),
    passes(ruleset, 'egress', address, STRANGER),
  ]);
  expect(verdicts).toEqual([
    [true, true],
    [false, false],
    [false, false],
  ]);
});

test("a node's word on its pods' addresses overrides their status, as after a reboot that swapped them", () => {
  const reports = new Map([
    [
      'b',
      new Map([
        ['shop/web', OTHER],
        ['shop/other', WEB],
      ]),
    ],
  ]);
  const ruleset = rulesetOf({ ...shop, reports }, 'a');
  expect([WEB, OTHER].map((from) => passes(ruleset, 'ingress', from, DB))).toEqual([false, true]);
});

test("a node's word counts neither for another node's pods nor outside its range", () => {
  const reports = new Map([
    ['a', new Map([['shop/web', '10.244.0.9']])],
    ['b', new Map([['shop/web', STRANGER]])],
  ]);
  expect(resolve({ ...shop, reports })('a').peers).toEqual([{ addresses: '', pods: [], spans: [] }]);
});

test('an address that two pods claim stands for neither', () => {
  const pods = [...shop.pods, pod('heir', 'b', WEB)];
  expect(passes(rulesetOf({ ...shop, pods }, 'a'), 'ingress', WEB, DB)).toBe(false);
});

test('a peer on the same node is admitted before its status has an address', () => {
  const pods = (address?: string): PodFacts[] => [pod('db', 'a', DB), pod('web', 'a', address)];
  const ruleset = rulesetOf({ ...shop, pods: pods() }, 'a', siteOf({ ...shop, pods: pods('10.244.0.3') }, 'a'));
  expect(passes(ruleset, 'ingress', '10.244.0.3', DB)).toBe(true);
});

test('a pod whose namespace is not known yet is no peer', () => {
  const from = [{ namespaceSelector: { matchExpressions: [{ key: 'banned', operator: 'DoesNotExist' } as const] } }];
  const cluster = {
    ...shop,
    policies: [{ ...onlyWeb, ingress: [{ from }] }],
    pods: [...shop.pods, pod('x', 'b', '10.244.1.4', 'new')],
  };
  expect([WEB, '10.244.1.4'].map((each) => passes(rulesetOf(cluster, 'a'), 'ingress', each, DB))).toEqual([
    true,
    false,
  ]);
});

test('a node without holdfast is named once a policy selects one of its pods', () => {
  const unenforcedWith = (name: string): readonly string[] =>
    resolve({ ...shop, pods: [pod(name, 'stock', '10.244.7.2')] })('a').unenforced;
  expect([unenforcedWith('web'), unenforcedWith('db')]).toEqual([[], ['stock']]);
});
