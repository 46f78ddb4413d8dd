import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/time.ts';
import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';
import { chartState, helmObject, packChart, SHOWS_VALUES, writeManifest } from '../support/charts.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 3 });
const SERVERS = ['server1', 'server2', 'server3'];
const soon = <T>(check: () => Promise<T>): Promise<T> => eventually(check, { timeout: 70 * SECOND });
const untilState = (name: string, state: RegExp, on = 'server1'): Promise<void> =>
  soon(async () => expect(await chartState(lab.node(on), name)).toMatch(state));
const statusOf = async (node: string): Promise<string> => (await lab.node(node).attempt('holdfast status')).stdout;
const configure = (node: string, text: string): Promise<string> =>
  lab.node(node).run(`echo '${text}' > /etc/holdfast/config.d/ingress.yaml; holdfast config reload`);

/** It runs the script that the values name. */
const hook = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'hook', annotations: { 'helm.sh/hook': 'post-install,post-upgrade' } },
  spec: {
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'hook', image: BUSYBOX_IMAGE, command: ['sh', '-c', '{{ .Values.hook }}'] }],
  },
};
const claim = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name: 'data' },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } },
};
const chartContent = (
  await packChart({
    'templates/values.yaml': SHOWS_VALUES,
    'templates/more.yaml': [hook, claim].map((each) => JSON.stringify(each)).join('\n---\n'),
  })
).toString('base64');
const anchor = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'anchor' } };
const place = (script: string): Promise<void> => {
  const spec = {
    chartContent,
    targetNamespace: 'shop',
    createNamespace: true,
    failurePolicy: 'abort',
    set: { hook: script },
  };
  return writeManifest(lab.node('server1'), 'shop.json', helmObject('HelmChart', 'shop', spec), anchor);
};
const claimUid = (): Promise<string> => lab.kubectl('get pvc data -n shop -o jsonpath={.metadata.uid}');
let leader: TestNode;
let uid: string;

test('an install that is killed is finished', async () => {
  await Promise.all(SERVERS.map((name) => configure(name, 'ingress: {enabled: true}')));
  await place('sleep 4');
  await soon(() => lab.kubectl('get pod hook -n shop'));
  leader = lab.node(/Helm runs on (\w+)/.exec(await chartState(lab.node('server1'), 'shop'))?.[1] ?? '');
  expect(await leader.run('ps -e -o uid,args | grep "[u]pgrade --install"')).toMatch(/^65521 (?!.*sleep)/);
  await leader.run('systemctl kill --signal=KILL holdfast');
  await eventually(() => leader.run('! systemctl list-units --type=scope | grep Helm'), { timeout: 3 * SECOND });
  uid = await claimUid();
  await untilState('shop', /^Deployed: revision 1 /);
  expect(await claimUid()).toBe(uid);
});

test('a failed upgrade keeps the release, and a chart with data outlives its file', async () => {
  await place('false');
  await untilState('shop', /^Failed: .*post-upgrade/);
  await writeManifest(lab.node('server1'), 'shop.json', anchor);
  await untilState('shop', /^Kept/);
  await place('exit 0');
  await untilState('shop', /^Deployed: revision 3 /);
  expect(await claimUid()).toBe(uid);
});

test("ingress answers after the leader's power cut, and the next leader does not run the chart again", async () => {
  await soon(async () => expect(await statusOf('server1')).toContain('ready on 3 of 3 nodes'));
  const holder = (): Promise<string> =>
    lab.kubectl('get lease holdfast -n holdfast-system -o jsonpath={.spec.holderIdentity}');
  const lost = await holder();
  const [survivor = '', other = ''] = SERVERS.filter((name) => !lost.includes(name));
  lab.kubectlNode = survivor;
  await lab.poweroff(...SERVERS.filter((name) => lost.includes(name)));
  const ask = `curl -s -m 2 --noproxy '*' http://${await lab.node(other).address()}/`;
  expect(await lab.node(survivor).run(ask)).toBe('404 page not found');
  await soon(async () => expect(await holder()).not.toBe(lost));
  await lab.apply(helmObject('HelmChart', 'odd', { chart: 'web', jobImage: 'x' }));
  await untilState('odd', /^Refused: .*jobImage/, survivor);
  expect(await chartState(lab.node(survivor), 'shop')).toMatch(/^Deployed: revision 3 /);
  await lab.poweron(...SERVERS.filter((name) => lost.includes(name)));
});

test('ingress goes only once every server has it off', async () => {
  const holder = await lab.kubectl('get lease holdfast -n holdfast-system -o jsonpath={.spec.holderIdentity}');
  const [first = ''] = SERVERS.filter((name) => holder.includes(name));
  const left = (): Promise<string> =>
    lab.kubectl('get ds,svc,ingressclass -A -l app.kubernetes.io/name=traefik -o name');
  await configure(first, '{}');
  await soon(async () => expect(await statusOf(first)).toContain('until every server says so'));
  expect(await left()).toContain('daemonset');
  await Promise.all(SERVERS.map((name) => soon(() => configure(name, '{}'))));
  await soon(async () => expect(await left()).toBe(''));
});
