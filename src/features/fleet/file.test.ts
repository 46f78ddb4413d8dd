import { readFile } from 'node:fs/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { features } from '../../app/features.ts';
import { BadInput, succeeds } from '../../base/errors.ts';
import { registerFeatures } from '../../runtime/features.ts';
import { type Fleet, parseFleet } from './file.ts';

registerFeatures(features);

const parse = (text: string): Promise<Fleet> => parseFleet(text, 'f.yaml', '/work');
const SERVER = 'hosts:\n  - {ssh: one, role: server}\n';
const withSsh = (ssh: string): Promise<Fleet> => parse(JSON.stringify({ hosts: [{ ssh, role: 'server' }] }));

test('the example is a fleet', async () => {
  const { hosts } = await parse(await readFile('examples/fleet.yaml', 'utf8'));
  expect(hosts.at(-1)?.config).toMatchObject({ clusterName: 'edge', node: { labels: { site: 'oslo' } } });
});

test('what only init can set stays out of the ClusterConfig', async () => {
  const config = '{clusterName: edge, podRange: 10.8.0.0/16, components: {versions: {etcd: "3.6", helm: 4.2.0}}}';
  const { spec } = await parse(`${SERVER}config: ${config}`);
  expect(spec).toEqual({ podRange: '10.8.0.0/16', components: { versions: { helm: '4.2.0' } } });
  expect((await parse(SERVER)).spec).toBeUndefined();
});

test("a host's bundle wins, and paths start from the file's folder", async () => {
  const { hosts } = await parse(`${SERVER}  - {ssh: two, role: worker, bundle: /arm.tgz}\nbundle: all.tgz`);
  expect(hosts.map(({ bundle }) => bundle)).toEqual(['/work/all.tgz', '/arm.tgz']);
});

test.each([
  ['', 'f.yaml is empty'],
  ['hosts: []', 'f.yaml:1:1: no host is a server'],
  [`${SERVER}---\n${SERVER}`, 'f.yaml:4:1: a fleet file is one document'],
  [`${SERVER}  - {ssh: one, role: worker}`, 'f.yaml:3:5: one is listed already, at f.yaml:2:5'],
  [`${SERVER}  - {ssh: two, rol: worker}`, 'f.yaml:3:16: unknown key "rol"; did you mean "role"?'],
  [
    `${SERVER}  - {ssh: "a@two:22", role: worker}`,
    'f.yaml:3:11: hosts.1.ssh has a port, which ssh takes only as ssh://a@two:22',
  ],
  [`${SERVER}  - {ssh: two, role: worker, config: {nod: {}}}`, 'f.yaml:3:39: unknown key "nod"; did you mean "node"?'],
  [
    `${SERVER}  - {ssh: two, role: worker, config: {clusterName: a}}`,
    'f.yaml:3:39: clusterName is the same on every host',
  ],
  [
    `${SERVER}  - {ssh: b, role: worker, config: {node: {labels: {kubernetes.io/role: a}}}}`,
    'f.yaml:3:53: node.labels',
  ],
  [
    `${SERVER}  - {ssh: b, role: server, config: {programs: {etcd: {extraArgs: {name: a}}}}}`,
    'f.yaml:3:67: programs.etcd',
  ],
  [`${SERVER}clusterName: edge`, 'f.yaml:3:1: unknown key "clusterName"; it belongs at config.clusterName'],
  [`${SERVER}config: {node: {name: a}}`, "f.yaml:3:17: node.name is one host's own"],
  [`${SERVER}config: {proxy: {http: "http://a:b@c"}}`, 'f.yaml:3:18: proxy.http holds a secret'],
  [`${SERVER}config: {preflight: {ignore: [swop]}}`, 'f.yaml:3:30: there is no preflight check named "swop"'],
])('%j is refused with its line', async (text, message) => {
  await expect(parse(text)).rejects.toThrow(message);
  await expect(parse(text)).rejects.toBeInstanceOf(BadInput);
});

test.each(['web_1', 'me@corp.example@10.0.0.1', 'ssh://a@b:2222', 'root@2001:db8::1', 'ssh://[2001:db8::1]:22'])(
  '%s is a destination',
  async (ssh) => {
    expect((await withSsh(ssh)).hosts[0]?.ssh).toBe(ssh);
  },
);

test('no destination is an option of ssh, or holds what a shell acts on', async () => {
  const piece = fc.constantFrom('a', '1', '.', '@', '-', 'ssh://', ':', ' ', '$', '`', ';', '\n', "'", '%', '(');
  await fc.assert(
    fc.asyncProperty(fc.array(piece, { maxLength: 5 }), async (pieces) => {
      const ssh = pieces.join('');
      return !(await succeeds(withSsh(ssh))) || !/(^|\/)-|@-[^@]*$|[\s$`;'%(]/.test(ssh);
    }),
    { seed: 1, numRuns: 1000 },
  );
});
