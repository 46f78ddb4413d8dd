import { expect, test } from 'vitest';
import { METRICS_HOST } from '../../src/model/names.ts';
import { ports } from '../../src/model/ports.ts';
import { type LeafName, pkiFiles } from '../../src/runtime/pki/files.ts';
import { eventually, lab } from '../support/scenario.ts';

const server = lab.node('server1');
const PODS = '/apis/metrics.k8s.io/v1beta1/namespaces/kube-system/pods';

async function refusalOf(args: string): Promise<string> {
  const { code, stderr } = await server.attempt(`kubectl ${args}`);
  expect(code).toBe(1);
  return stderr;
}

test('kubectl top shows every node, and the pods that are selected', async () => {
  const nodes = (await lab.kubectl('get nodes --output=jsonpath={.items[*].metadata.name}')).split(' ');
  await eventually(async () => {
    const rows = await lab.kubectl('top nodes --no-headers');
    expect([...rows.matchAll(/^(\S+) +[1-9]\d*m +\d+% +[1-9]\d*Mi/gm)].map(([, name]) => name)).toEqual(nodes);
    expect(await lab.kubectl('top pods -A -l k8s-app=kube-dns --containers --no-headers')).toMatch(
      /^kube-system +coredns-\S+ +coredns +\d+m +[1-9]\d*Mi$/,
    );
  });
  const dnsOn = (node: string): Promise<string> =>
    lab.kubectl(`get pods.v1.metrics.k8s.io -A -l k8s-app=kube-dns --field-selector=spec.nodeName=${node}`);
  await eventually(async () =>
    expect(await dnsOn('server1')).toMatch(/^NAMESPACE +NAME +CPU +MEMORY +WINDOW\nkube-system +coredns-/),
  );
  expect(await dnsOn('worker1')).toBe('');
});

test('what cannot be answered is refused with its cause', async () => {
  const asked = ['top pod absent', 'top pods --field-selector=colour=red', `get --raw ${PODS}?watch=true`];
  expect(await Promise.all(asked.map(refusalOf))).toEqual(
    ['"absent" not found', 'not supported: colour', 'cannot be watched'].map((words) => expect.stringContaining(words)),
  );
});

test('the view role reads the metrics of its namespace alone', async ({ onTestFinished }) => {
  await lab.kubectl('create rolebinding metrics-viewer -n kube-system --clusterrole=view --user=viewer');
  onTestFinished(async () => void (await lab.kubectl('delete rolebinding metrics-viewer -n kube-system')));
  await eventually(async () => expect(await lab.kubectl('top pods -n kube-system --as=viewer')).toContain('coredns'));
  expect(await refusalOf('top pods -A --as=viewer')).toContain('Forbidden');
});

test("the daemon takes only the aggregator's word for a user, and asks what that user may do", async () => {
  const host = `${METRICS_HOST}:${ports.daemon}`;
  const curl = `curl --silent --noproxy '*' --cacert ${pkiFiles.authority('cluster')} --resolve ${host}:127.0.0.1`;
  const statusFor = (group: string, leaf?: LeafName): Promise<string> =>
    server.run(
      `${curl} ${leaf ? `--cert ${pkiFiles.leaf(leaf)}` : ''} -H 'X-Remote-User: someone' -H 'X-Remote-Group: ${group}' ` +
        `-o /dev/null -w '%{http_code}' https://${host}${PODS}`,
    );
  const statuses = await Promise.all([
    statusFor('system:masters'),
    statusFor('system:masters', 'admin'),
    statusFor('system:authenticated', 'front-proxy-client'),
    statusFor('system:masters', 'front-proxy-client'),
  ]);
  expect(statuses).toEqual(['401', '401', '403', '200']);
});
