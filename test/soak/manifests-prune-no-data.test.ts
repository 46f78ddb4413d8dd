import { expect, test } from 'vitest';
import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';
import { paths } from '../../src/model/paths.ts';
import { configMap } from '../support/canary.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 2, config: { podRange: '10.244.0.0/23' } });
const [first, second] = [lab.node('server1'), lab.node('server2')];
const FOLDER = `${paths.state}/manifests`;

const put = (node: TestNode, file: string, ...items: object[]) =>
  node.write(`${FOLDER}/${file}`, JSON.stringify({ kind: 'List', items }));
const found = (what: string) => lab.kubectl(`get ${what} --ignore-not-found --output=name`);
const problems = async (node: TestNode) =>
  JSON.parse((await node.attempt('holdfast manifests --json')).stdout).problems;
const namespace = (name: string, annotations = {}) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name, annotations },
});

test('a Namespace outlives its file unless it says otherwise, and the events name both', async () => {
  await put(first, 'anchor.json', configMap('anchor'));
  await put(
    first,
    'shop.json',
    namespace('shop'),
    namespace('trial', { 'holdfast.dev/prune': 'true' }),
    configMap('a'),
  );
  await eventually(async () => expect(await found('configmap a')).toBe('configmap/a'));
  await first.run(`rm ${FOLDER}/shop.json`);
  await eventually(async () => {
    const events = await first.run('holdfast events -c manifests');
    expect(events).toMatch(/Kept .*Namespace shop/);
    expect(events).toMatch(/Deleted .*ConfigMap a of shop.json, Namespace trial/);
  });
  expect(await lab.kubectl('get namespace shop --output=jsonpath={.status.phase}')).toBe('Active');
});

test('a sub-folder that loses its mount, and a file of comments, prune nothing', async () => {
  await first.run(`mkdir ${FOLDER}/nas; mount -t tmpfs nas ${FOLDER}/nas`);
  await put(first, 'nas/b.json', configMap('b'));
  await put(first, 'c.yaml', configMap('c'));
  await eventually(() => lab.kubectl('get configmap b c'));
  await first.run(`umount ${FOLDER}/nas; echo '# later' > ${FOLDER}/c.yaml`);
  const told = [expect.stringContaining('c.yaml has no objects'), expect.stringContaining('ConfigMap b stayed')];
  await eventually(async () => expect(await problems(first)).toEqual(told));
  expect(await found('configmap b c')).toBe('configmap/b\nconfigmap/c');
  await first.run(`kubectl delete configmap b; rm ${FOLDER}/c.yaml`);
  await eventually(async () => expect(await problems(first)).toEqual([]));
  await eventually(async () => expect(await found('configmap c')).toBe(''));
});

test('a Job that has deleted itself is not made again', async () => {
  const containers = [{ name: 'once', image: BUSYBOX_IMAGE, command: ['true'] }];
  const spec = { template: { spec: { restartPolicy: 'Never', containers } } };
  await put(first, 'job.json', { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'once' }, spec });
  await eventually(() => lab.kubectl('delete job once'));
  await put(first, 'z.json', configMap('z'));
  await eventually(() => lab.kubectl('get configmap z'));
  expect(await found('job once')).toBe('');
});

test("each server has a copy of the other's files, and neither applies an object on which they differ", async () => {
  await eventually(() => second.run(`cmp ${paths.state}/manifest-copies/server1.*/z.json -`, { input: zFile() }));
  await put(second, 'z.json', configMap('z', 'other'));
  await eventually(async () =>
    expect(await problems(first)).toEqual([expect.stringContaining("differs in server2's")]),
  );
  await eventually(async () => expect(await problems(second)).toEqual([expect.stringContaining("server1's z.json")]));
  expect(await lab.kubectl('get configmap z --output=jsonpath={.data}')).not.toContain('other');
});

function zFile(): string {
  return JSON.stringify({ kind: 'List', items: [configMap('z')] });
}

test('a pod range grows over no route of the host', async () => {
  await first.run('ip route add 10.244.3.0/24 dev eth0');
  await first.configure({ podRange: '10.244.0.0/22' });
  await first.run('systemctl reload holdfast');
  await eventually(async () => {
    expect((await first.attempt('holdfast status')).stdout).toMatch(/podRange stays 10.244.0.0\/23.*10.244.3.0\/24/);
  });
  await first.run('ip route del 10.244.3.0/24');
});

test('a pod range that is used up can grow, and not shrink', async () => {
  for (const node of [first, second]) {
    await node.configure({ podRange: '10.244.0.0/22' });
    await node.run('systemctl reload holdfast');
    await eventually(() => node.run('pgrep -f "[c]luster-cidr=10.244.0.0/22"; holdfast status'));
  }
  await lab.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'third' } });
  const range = () => lab.kubectl('get node third --output=jsonpath={.spec.podCIDR}');
  await eventually(async () => expect(await range()).toBe('10.244.2.0/24'));
  await first.configure({ podRange: '10.244.0.0/23' });
  const { code, stderr } = await first.attempt('holdfast config check');
  expect({ failed: code !== 0, stderr }).toEqual({ failed: true, stderr: expect.stringContaining('10.244.0.0/22') });
});
