import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Claim, holders, keyOf, mayStillWant, turnOf } from './claims.ts';
import { objectsIn, type Wanted } from './read.ts';
import { sortAbsent } from './sync.ts';

const read = (text: string): Wanted[] => objectsIn(text, 'a.yaml', { name: 'a.yaml', changedAt: 1 });
const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: one\n';
const claim: Claim = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  namespace: 'default',
  name: 'web',
  file: 'a.yaml',
  changedAt: 0,
  hash: '',
};

test('values are read as kubectl reads them', () => {
  const [entry] = read(`${HEAD}values: [0644, no, "no", 2026-01-02, 12:30, 1.5]`);
  expect(entry?.object).toMatchObject({ values: [420, false, 'no', '2026-01-02', '12:30', 1.5] });
});

test('lists and further documents are taken apart, without what the API server sets', () => {
  const item = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'two', uid: 'x', resourceVersion: '5' } };
  const found = read(`---\n${HEAD}---\n# nothing\n---\n${JSON.stringify({ kind: 'List', items: [item] })}`);
  expect(found.map(({ object }) => object.metadata)).toEqual([{ name: 'one' }, { name: 'two' }]);
});

test.each([
  [`${HEAD}data: [`, /^a\.yaml:5:/],
  [`${HEAD}---\nkind: Pod`, 'a.yaml:6:1: apiVersion is missing'],
  [HEAD.replace('one', '../nodes'), 'a.yaml:4:9: metadata.name cannot be "../nodes"'],
  ['just words', 'a.yaml:1:1: apiVersion is missing'],
])('a fault is reported with its line: %#', (text, fault) => {
  expect(() => read(text)).toThrow(fault);
});

test('an object is the same in every version of its group', () => {
  expect(keyOf({ ...claim, apiVersion: 'apps/v1beta2' })).toBe(keyOf(claim));
  expect(keyOf({ ...claim, apiVersion: 'v1' })).not.toBe(keyOf(claim));
});

test('one server applies an object while all copies agree, and none while they differ', () => {
  const copy = fc.record({ changedAt: fc.nat(2), hash: fc.constantFrom('a', 'b'), state: fc.nat(3) });
  const agreed = fc.property(fc.array(copy, { maxLength: 5 }), (given) => {
    const all = given.map(({ state, ...each }, index) => ({
      server: `server${index}`,
      claim: { ...claim, ...each, leaving: state === 0, kept: state === 1 ? ('broken' as const) : undefined },
    }));
    const holding = holders(new Map(all.toReversed().map((each) => [each.server, [each.claim]]))).get(keyOf(claim));
    const present = all.filter((each) => !each.claim.leaving && !each.claim.kept);
    const turns = present.map((each) => turnOf(each, holding ?? []).kind);
    const differ = new Set(present.map((each) => each.claim.hash)).size > 1;
    expect(turns).toEqual(present.map((_, index) => (differ ? 'disputed' : index === 0 ? 'apply' : 'elsewhere')));
  });
  fc.assert(agreed, { seed: 3 });
});

test('what left an empty folder is never pruned, not even once another file is there', () => {
  const fateOf = (absent: Claim, ...files: string[]) => {
    const wanted = files.flatMap((name) => objectsIn(HEAD, name, { name, changedAt: 1 }));
    return Object.entries(sortAbsent([absent], { wanted, broken: [] })).find(([, claims]) => claims.length > 0)?.[0];
  };
  expect(fateOf(claim)).toBe('stranded');
  expect(fateOf(claim, 'b.yaml')).toBe('leaving');
  expect(fateOf({ ...claim, file: 'nas/a.yaml' }, 'b.yaml', 'nas2/a.yaml')).toBe('stranded');
  expect(fateOf({ ...claim, file: 'nas/a.yaml' }, 'nas/deep/b.yaml')).toBe('leaving');
  expect(fateOf({ ...claim, kept: 'stranded' }, 'b.yaml')).toBe('stranded');
  expect(fateOf({ ...claim, kept: 'stranded' }, 'a.yaml')).toBe('leaving');
});

test('an aggregated role is applied without rules', () => {
  const role = 'apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: r}\nrules: []\n';
  expect(read(role)[0]?.object).toHaveProperty('rules');
  expect(read(`${role}aggregationRule: {}`)[0]?.object).not.toHaveProperty('rules');
});

test('a broken file keeps its own objects, and those that may have moved into it', () => {
  expect(mayStillWant({ file: 'a.yaml', text: '' }, claim)).toBe(true);
  expect(mayStillWant({ file: 'b.yaml', text: 'name: "web"\n[' }, claim)).toBe(true);
  expect(mayStillWant({ file: 'b.yaml', text: 'name: webhook\n[' }, claim)).toBe(false);
});

test("a Secret's stringData is applied as data, over which it wins", () => {
  const text = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: YQ==, b: YQ==}\nstringData: {b: \u00e9}\n';
  expect(objectsIn(text, 's.yaml', { name: 's.yaml', changedAt: 0 })[0]?.object).toEqual({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 's' },
    data: { a: 'YQ==', b: 'w6k=' },
  });
});
