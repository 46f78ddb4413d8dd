import { mkdir, mkdtemp, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { auditLogOf, dataPlacesOf } from '../../model/places.ts';
import { caveatsOf } from './caveats.ts';
import { parseConfig } from './load.ts';
import { requireSafeChange } from './safe-change.ts';

let root = '';
beforeEach(async () => {
  root = await mkdtemp(join(tmpdir(), 'holdfast-config-'));
});
afterEach(() => rm(root, { recursive: true }));

const flags = (program: string, text: string): string => `programs: {${program}: {extraArgs: {${text}}}}`;
const read = (text: string): ReturnType<typeof parseConfig> => parseConfig(text, 'c.yaml');

async function change(from: string | undefined, to: string): Promise<void> {
  await requireSafeChange(
    await read(to),
    [{ name: 'c.yaml', text: to }],
    from === undefined ? undefined : await read(from),
  );
}

test.each([
  flags('etcd', 'name: other'),
  flags('etcd', '--force-new-cluster: true'),
  flags('etcd', 'data-dir: []'),
  'programs: {etcd: {environment: {ETCD_CONFIG_FILE: /nowhere}}}',
  flags('kube-apiserver', 'etcd_prefix: /other'),
  flags('kube-apiserver', 'disable-admission-plugins: "Priority,NodeRestriction"'),
  'programs: {containerd: {config: {state: /run/other}}}',
])('%s is refused where it is new, and kept where it runs', async (text) => {
  await expect(change(undefined, text)).rejects.toThrow(/\(c\.yaml:1:\d+\) cannot be honoured/);
  await change(text, `${text}\nclusterName: holdfast`);
  expect(caveatsOf(await read(text))).toEqual([expect.stringContaining('is kept')]);
});

test("a flag that says where the cluster's objects are cannot be taken out", async () => {
  await expect(change(flags('kube-apiserver', 'etcd-prefix: /other'), '')).rejects.toThrow('cannot be taken out');
});

test('a data folder moves only with its data, or to another name of itself', async () => {
  const at = (name: string): string => flags('etcd', `data-dir: ${root}/${name}`);
  await mkdir(join(root, 'old/member/wal'), { recursive: true });
  await expect(change(at('old'), at('new'))).rejects.toThrow(`leave its data behind in ${root}/old`);
  await expect(change(at('old'), '')).rejects.toThrow('data-dir (taken out)');
  await symlink(join(root, 'old'), join(root, 'link'));
  await change(at('old'), at('link'));
  await rename(join(root, 'old'), join(root, 'new'));
  await change(at('old'), at('new'));
});

test("the data is found by any spelling of a flag, and in etcd's own file", async () => {
  expect(dataPlacesOf(await read(flags('kubelet', '--root_dir: /k/'))).kubelet).toBe('/k');
  await writeFile(join(root, 'etcd.yaml'), "# data-dir: /no\nname: a\ndata-dir: '/ssd/etcd'\n");
  const config = await read(flags('etcd', `config-file: ${root}/etcd.yaml, data-dir: /ignored`));
  expect(dataPlacesOf(config)).toMatchObject({ etcd: '/ssd/etcd', etcdLog: '/ssd/etcd/member/wal' });
});

test('what no trial would show is told', async () => {
  const toJournal = await read(flags('kube-apiserver', 'audit-log-path: "-"'));
  expect(auditLogOf(toJournal)).toBeUndefined();
  expect(caveatsOf(toJournal)).toEqual([expect.stringContaining('who removed a pod')]);
  const slip = await read('programs: {kubelet: {config: {maxPod: 200, maxPods: 200, podLogsDir: /l}}}');
  expect(caveatsOf(slip)).toEqual([expect.stringContaining('config.maxPod is an unknown field')]);
});

test.each([
  ['programs: {etcd: {environment: {A: !secret word}}}', 'for a tag'],
  ['programs: {kubelet: {config: {maxPods: {{ count }}}}}', 'a key must be plain text'],
])('%s is refused, though it still opens where it was stored', async (text, message) => {
  expect(await read(text)).toHaveProperty('programs');
  await expect(change(undefined, text)).rejects.toThrow(message);
});
