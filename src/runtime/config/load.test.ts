import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BadInput } from '../../base/errors.ts';
import { addressIn, rangesOverlap } from '../../base/ranges.ts';
import { clusterSettingsOf, requireFit } from '../../model/config/schema.ts';
import { parseConfig, parseSources } from './load.ts';

test('no config, an empty one and one of comments all give the defaults', async () => {
  const defaults = await parseSources([]);
  for (const text of ['', '# nothing\n', '---\n', 'node:\n  # name: a\n']) {
    expect(await parseConfig(text, 'c.yaml')).toEqual(defaults);
  }
  expect(clusterSettingsOf(defaults).podRange).toBe('10.244.0.0/16');
});

test.each([
  ['podRnage: 10.0.0.0/16', 'c.yaml:1:1: unknown key "podRnage"; did you mean "podRange"?'],
  ['node:\nlabels: {}', 'c.yaml:2:1: unknown key "labels"; it belongs at node.labels'],
  ['programs:\n  kublet: {}', 'c.yaml:2:3: unknown key "kublet"; did you mean "kubelet"?'],
  ['podRange: 10.1.2.3/16', 'c.yaml:1:11: podRange must start at its first address, as in 10.1.0.0/16'],
  ['podRange: fd00::/48', 'IPv6 and dual-stack ranges are not supported'],
  ['podRange: 10.96.0.0/12', 'c.yaml:1:11: podRange makes the pod range 10.96.0.0/12 overlap the service range'],
  ['network: flannel', 'c.yaml:1:10: network must be one of builtin, none'],
  ['node:\n  name: api', 'c.yaml:2:9: node.name is reserved'],
  ['node:\n  taints: [a=b]', 'c.yaml:2:12: node.taints.0.effect must be one of'],
  ['node:\n  labels:\n    "a b": c', 'c.yaml:3:5: node.labels.a b is not a valid label key'],
  ['programs:\n  etcd:\n    extraArgs: {a: "b\\nExecStart=x"}', 'must be one line'],
  ['certificates: {lifetime: soon}', 'is not a duration'],
  ['network: none\nnetwork: none', 'c.yaml:2:1: Map keys must be unique'],
  ['node:\n\tname: a', 'c.yaml:2:1: Tabs are not allowed'],
  ['- a', 'c.yaml:1:1: the file must be a set of "key: value" lines'],
  ['network: none\n---\nnetwork: none', 'c.yaml:3:1: a holdfast config is one document'],
  [`a: ${'['.repeat(200)}${']'.repeat(200)}`, 'nested deeper than the limit'],
  ['a: &a [*a]', 'c.yaml:1:1:'],
])('%j is refused with its place and cause', async (text, message) => {
  await expect(parseConfig(text, 'c.yaml')).rejects.toThrow(message);
});

test('every fault is reported at once', async () => {
  await expect(parseConfig('network: x\nnode: {adress: 1}', 'c.yaml')).rejects.toThrow(/network must.*\n.*"adress"/);
});

test('values are taken as people type them', async () => {
  const text = 'node:\n  labels: {rack: 7, gpu: true}\n  taints: a=b:NoExecute\napi: {extraSans: k8s.example.org}';
  const { node, api } = await parseConfig(text, 'c.yaml');
  expect(node.labels).toEqual({ rack: '7', gpu: 'true' });
  expect(node.taints).toEqual([{ key: 'a', value: 'b', effect: 'NoExecute' }]);
  expect(api.extraSans).toEqual(['k8s.example.org']);
});

test('a label is kept as typed, also when it is empty', async () => {
  const { node } = await parseConfig('node:\n  labels:\n    release: 1.10\n    rack: 007\n    spare:\n', 'c.yaml');
  expect(node.labels).toEqual({ release: '1.10', rack: '007', spare: '' });
});

test('what copying from a web page adds is named, with its place', async () => {
  await expect(parseConfig('```yaml\nclusterName: edge\n```\n', 'c.yaml')).rejects.toThrow(
    'c.yaml:1:1: a Markdown code fence',
  );
  await expect(parseConfig('clusterName:\u00a0edge\nnode:\n\u00a0\u00a0name:\u00a0a', 'c.yaml')).rejects.toThrow(
    'no-break space at c.yaml:1:13',
  );
});

test('a later file wins key by key', async () => {
  const config = await parseSources([
    { name: 'a.yaml', text: 'network: none\nnode: {labels: {a: one, b: one}}' },
    { name: 'b.yaml', text: 'node: {labels: {b: two}}' },
  ]);
  expect(config).toMatchObject({ network: 'none', node: { labels: { a: 'one', b: 'two' } } });
});

test('any text gives a config or a plain refusal', async () => {
  const words = [
    'node',
    'labels',
    'podRange',
    'programs',
    'certificates',
    'lifetime',
    '__proto__',
    ': ',
    '\n',
    '  ',
    '- ',
    '[',
    '{',
    '}',
    '&a ',
    '*a',
    '1',
    '"',
    '<<',
  ];
  const texts = fc.array(fc.constantFrom(...words), { maxLength: 14, size: 'max' }).map((parts) => parts.join(''));
  await fc.assert(
    fc.asyncProperty(texts, async (text) => {
      await parseConfig(text, 'c.yaml').catch((error) => expect(error).toBeInstanceOf(BadInput));
    }),
    { seed: 1, numRuns: 400 },
  );
});

test('a range holds its own addresses and not the one after', () => {
  fc.assert(
    fc.property(fc.ipV4(), fc.integer({ min: 8, max: 30 }), (address, length) => {
      const range = `${address}/${length}`;
      const size = 2 ** (32 - length);
      expect(rangesOverlap(range, addressIn(range, size - 1))).toBe(true);
      expect(rangesOverlap(range, addressIn(range, size))).toBe(false);
    }),
    { seed: 1 },
  );
});

test('a config may name its format, and a later one is refused as such', async () => {
  expect(await parseConfig('format: 1\nclusterName: edge\n', 'config.yaml')).toMatchObject({ clusterName: 'edge' });
  await expect(parseConfig('newKey: 1\nformat: 2\n', 'config.yaml')).rejects.toThrow(
    'config.yaml:2:9: this config has format 2, and this holdfast reads up to format 1',
  );
});

test.each([
  ['backup: { keep: -1 }', 'backup.keep must be at least 0'],
  ['backup: { keep: 1.5 }', 'backup.keep must be a whole number'],
  ['backup: { every: 5 }', 'backup.every must be a number and a unit'],
  ['components: { versions: { kubernetes: 1.30 } }', 'must be a version such as 1.34.3, or "1.34" in quotes'],
  ['removeDeadWorkersAfter: 0s', 'must be more than zero; leave it out for never'],
])('%s is refused in plain words', async (text, message) => {
  await expect(parseConfig(text, 'config.yaml')).rejects.toThrow(message);
});

test('noProxy may be pasted from NO_PROXY', async () => {
  const { proxy } = await parseConfig('proxy: { noProxy: "a.example, 10.0.0.0/8" }', 'config.yaml');
  expect(proxy.noProxy).toEqual(['a.example', '10.0.0.0/8']);
});

const inKubelet = (value: string): string => `programs: {kubelet: {config: {x: ${value}}}}`;
const lists = (levels: number, inside = ''): string => `${'['.repeat(levels)}${inside}${']'.repeat(levels)}`;

test('a list is a whole level, also behind an alias', async () => {
  await parseConfig(inKubelet(lists(60)), 'c.yaml');
  for (const value of [lists(61), `[&a ${lists(40)}, ${lists(40, '*a')}]`, lists(20_000)]) {
    await expect(parseConfig(inKubelet(value), 'c.yaml')).rejects.toThrow('deeper than the limit of 64 levels');
  }
});

test('aliases that multiply are refused, even if they hold nothing', async () => {
  const doubling = Array.from({ length: 40 }, (_, n) => `k${n + 1}: &k${n + 1} [*k${n}, *k${n}]`);
  await expect(parseConfig(['k0: &k0 []', ...doubling].join('\n'), 'c.yaml')).rejects.toThrow(
    'the aliases repeat more',
  );
});

test('a key that is given as a number and as text is given twice', async () => {
  await expect(parseConfig('node: {labels: {1: a, "1": b}}', 'c.yaml')).rejects.toThrow('Map keys must be unique');
});

test("a repeated flag's values are kept as typed", async () => {
  const { programs } = await parseConfig('programs: {etcd: {extraArgs: {a: [1.10, 010]}}}', 'c.yaml');
  expect(programs.etcd.extraArgs.a).toEqual(['1.10', '010']);
});

test('a node may widen the pod range, a host that joins may not, and nobody may narrow it', async () => {
  const cluster = clusterSettingsOf(await parseSources([]));
  const wider = await parseConfig('podRange: 10.244.0.0/15', 'c.yaml');
  const narrower = await parseConfig('podRange: 10.244.0.0/17', 'c.yaml');
  expect(() => requireFit(wider, cluster, 'worker1')).not.toThrow();
  expect(() => requireFit(wider, cluster)).toThrow('podRange is 10.244.0.0/15 here');
  expect(() => requireFit(narrower, cluster, 'worker1')).toThrow('podRange is 10.244.0.0/17 here');
});
