import { beforeAll, expect, test } from 'vitest';
import { type ConfigMap, isReady, type Node } from '../../src/base/clients/kubernetes-types.ts';
import { SECOND } from '../../src/base/time.ts';
import { paths } from '../../src/model/paths.ts';
import type { Problem } from '../../src/model/problems.ts';
import { eventually, lab } from '../support/scenario.ts';

const server = lab.node('server1');
const worker = lab.node('worker1');
const WITHIN_A_MINUTE = { timeout: 60 * SECOND, interval: SECOND };
const OWN = '--namespace=holdfast-system';
const AS_SERVER = '--as=test --as-group=holdfast:servers --as-group=system:masters';

function events(node: string): Promise<string> {
  return lab.node(node).run(`cat ${paths.events}/current.jsonl`);
}

/** An event is written after the repair that it tells of. */
function expectTold(...words: string[]): Promise<void> {
  return eventually(async () => {
    const told = await events('server1');
    expect(words.filter((each) => !told.includes(each))).toEqual([]);
  });
}

async function problemsOf(node: string): Promise<Problem[]> {
  return JSON.parse((await lab.node(node).attempt('holdfast status --json')).stdout).problems;
}

async function records(): Promise<Record<string, ConfigMap['data']>> {
  const { items } = await lab.get<{ items: ConfigMap[] }>(`configmaps ${OWN} --selector=holdfast.dev/roster`);
  const lasting = items.filter(({ metadata }) => /^(node|revoked)\./.test(metadata.name));
  return Object.fromEntries(lasting.map(({ metadata, data }) => [metadata.name, data]));
}

async function refusal(command: string): Promise<string> {
  const { code, stderr } = await server.attempt(`kubectl ${command}`);
  expect(code, command).not.toBe(0);
  return stderr;
}

beforeAll(async () => {
  await lab.poweroff('blank1');
  await lab.kubectl('delete pods --all --now');
});

test('not even an administrator deletes the namespace or a definition, or changes the records', async () => {
  await server.run('holdfast node remove worker2 --yes; holdfast token create');
  for (const what of ['namespace holdfast-system', 'crd machineconfigs.holdfast.dev']) {
    await eventually(async () =>
      expect(await refusal(`delete ${what} --dry-run=server`)).toContain('cannot be deleted'),
    );
  }
  const collection = '/api/v1/namespaces/holdfast-system';
  for (const command of [
    `create configmap node.intruder ${OWN}`,
    `create secret generic token.abc123 ${OWN}`,
    `create secret generic other --type=holdfast.dev/join-token ${OWN}`,
    `patch configmap node.worker1 ${OWN} --patch '{"data":{"role":"server"}}'`,
    `label configmap node.worker1 holdfast.dev/roster- ${OWN}`,
    `label configmap kube-root-ca.crt holdfast.dev/roster=member ${OWN}`,
    `delete configmap --selector=holdfast.dev/roster=revoked ${OWN}`,
    `delete --raw ${collection}/secrets`,
    `delete --raw '${collection}/configmaps?labelSelector=holdfast.dev/roster'`,
  ]) {
    expect(await refusal(command)).toContain("only holdfast's servers may change");
  }
  await server.run(`kubectl create configmap notes ${OWN}; kubectl delete configmap notes ${OWN}`);
  await server.run('kubectl create namespace other; kubectl delete namespace other --wait=false');
});

test('a damaged entry is put right', async () => {
  const before = await records();
  await server.run(`kubectl patch configmap node.worker1 ${OWN} ${AS_SERVER} --patch '{"data":{"address":"oops"}}'`);
  expect(await worker.run(`cat ${paths.state}/members.json`)).not.toContain('oops');
  await eventually(async () => expect(await records()).toEqual(before));
  await expectTold("the roster's entry for worker1");
});

test('with the policies deleted first, the namespace, its records, RBAC and CoreDNS all come back', async () => {
  const before = await records();
  const revoked = expect.stringMatching(/^revoked\./);
  expect(Object.keys(before)).toEqual(['node.server1', 'node.worker1', revoked, revoked]);
  await lab.kubectl('delete validatingadmissionpolicybinding holdfast-foundations');
  await eventually(() => lab.kubectl('delete namespace holdfast-system --wait=false'));
  await lab.kubectl('delete --namespace=kube-system daemonset/coredns configmap/coredns service/kube-dns');
  await lab.kubectl('delete clusterrolebinding holdfast:api-server');
  await eventually(async () => expect(await events('server1')).toContain('Namespace holdfast-system'), WITHIN_A_MINUTE);
  await eventually(async () => {
    expect(await records()).toEqual(before);
    await lab.kubectl(`get ${OWN} lease/holdfast rolebinding/holdfast:roster-reader configmap/marks.worker1`);
    await lab.kubectl('get --namespace=kube-system daemonset/coredns configmap/coredns service/kube-dns');
    await lab.kubectl('get clusterrolebinding/holdfast:api-server');
    expect(await refusal('delete namespace holdfast-system --dry-run=server')).toContain('cannot be deleted');
    expect((await problemsOf('server1')).filter(({ id }) => id.endsWith('-missing'))).toEqual([]);
  }, WITHIN_A_MINUTE);
  await expectTold('DaemonSet kube-system/coredns', 'Lease holdfast-system/holdfast', 'revocation of worker2');
  await lab.kubectl('rollout status daemonset/coredns --namespace=kube-system --timeout=60s');
  expect(await server.run('holdfast token create')).toMatch(/^hf1\./);
  await worker.run('holdfast certs renew');
});

test('deleted Nodes come back with their labels, taints and pod ranges, also if no daemon saw them go', async () => {
  await server.run(
    'kubectl label node worker1 node-role.kubernetes.io/infra=; kubectl taint node worker1 a=b:NoSchedule',
  );
  const room = { 'example.org/dongle': '2' };
  const patch = JSON.stringify({ status: { capacity: room, allocatable: room } });
  await server.run(['kubectl', 'patch', 'node', 'worker1', '--subresource=status', '--type=merge', '--patch', patch]);
  await eventually(async () =>
    expect(await lab.kubectl(`get configmap marks.worker1 ${OWN} -o yaml`)).toMatch(/NoSchedule.*dongle/s),
  );
  const marked = async (name: string): Promise<object> => {
    const { metadata, spec } = await lab.get<Node>(`node ${name}`);
    const taints = spec?.taints?.filter(({ key }) => !key.startsWith('node.kubernetes.io/'));
    return { labels: metadata.labels, taints, range: spec?.podCIDR };
  };
  const names = ['server1', 'worker1'];
  const before = await Promise.all(names.map(marked));
  await server.run('systemctl stop holdfast; kubectl delete node server1 worker1');
  // This kubelet comes first, with a bare Node in another range.
  await worker.run('systemctl restart holdfast-kubelet');
  await eventually(async () => expect((await lab.get<Node>('node worker1')).spec?.podCIDR).toBeDefined());
  await server.run('systemctl start holdfast');
  await eventually(async () => {
    expect(await Promise.all(names.map(marked))).toEqual(before);
    const { items } = await lab.get<{ items: Node[] }>('nodes');
    expect(items.map((node) => [node.metadata.name, isReady(node)])).toEqual(names.map((name) => [name, true]));
    await lab.kubectl('get csinode server1 worker1');
  }, WITHIN_A_MINUTE);
  await expectTold('Node worker1, with its labels and taints');
  // No kubelet reports this one, so the Node had its room from the start, and failed no pod for the want of it.
  expect(Object.keys((await lab.get<Node>('node worker1')).status?.allocatable ?? {})).toContain('example.org/dongle');
  expect(await lab.kubectl('get pods --all-namespaces --output=jsonpath={..status.reason}')).not.toContain('OutOf');
});

test('a reload applies changed labels, and names the command for one that a worker may not set', async () => {
  await worker.configure({ node: { labels: { site: 'oslo', 'node-role.kubernetes.io/gpu': 'yes' } } });
  await worker.run('systemctl reload holdfast');
  const fix = 'On a server, run: kubectl label node worker1 --overwrite node-role.kubernetes.io/gpu=yes';
  await eventually(async () => expect(await problemsOf('worker1')).toContainEqual(expect.objectContaining({ fix })));
  await eventually(async () => expect((await lab.get<Node>('node worker1')).metadata.labels?.site).toBe('oslo'));
});

test('state files and keys that are empty, cut short, garbage or missing are made again as they were', async () => {
  const keys = ['encryption.key', 'cluster-ca.key', 'etcd-ca.crt', 'service-account.key', 'node.key'];
  const files = ['node.json', 'cluster.json', 'members.json', 'footprint.json', ...keys.map((key) => `pki/${key}`)];
  const digests = `cd ${paths.state}; sha256sum ${files.join(' ')}`;
  await server.run('systemctl stop holdfast');
  const before = await server.run(digests);
  await server.run(`cd ${paths.state}
    rm node.json pki/node.key; : > cluster.json; : > pki/cluster-ca.key; echo '{"format": 1}' > footprint.json
    truncate -s 50 members.json pki/service-account.key; head -c 500 /dev/urandom > pki/etcd-ca.crt
    head -c 32 /dev/urandom | base64 | tr -d '\\n' > pki/encryption.key
    systemctl start holdfast`);
  await eventually(async () => expect(await server.run(digests)).toBe(before));
  await expectTold(...files.map((file) => `${paths.state}/${file} was `));
  expect(await server.run(`cat ${paths.state}/damaged/footprint.json.*`)).toBe('{"format": 1}');
  await lab.kubectl('create secret generic after --from-literal=a=b');
});

test('the only server starts with neither an address book nor an API, and then learns of its workers', async () => {
  await server.run(`cd ${paths.state}; systemctl stop holdfast holdfast-kube-apiserver
    : > members.json; rm spare/members.json.copy; systemctl start holdfast`);
  await eventually(async () => {
    expect(await server.run(`cat ${paths.state}/members.json`)).toContain('worker1');
  }, WITHIN_A_MINUTE);
});

test('with both copies lost, the address book comes from the API, and the rest is named', async () => {
  await worker.run(`cd ${paths.state}; systemctl stop holdfast
    rm members.json spare/members.json.copy spare/footprint.json.copy; : > footprint.json
    systemctl start holdfast`);
  expect(await worker.run(`cat ${paths.state}/members.json`)).toContain('server1');
  const fault = { id: 'state-file-footprint-json', severity: 'fault' };
  await eventually(async () => expect(await problemsOf('worker1')).toContainEqual(expect.objectContaining(fault)));
  await worker.run(`cd ${paths.state}; systemctl stop holdfast; rm node.json spare/node.json.copy`);
  for (const command of ['holdfast init', 'holdfast status']) {
    const { code, stderr } = await worker.attempt(command);
    expect(code).toBe(1);
    expect(stderr).toContain('node.json is missing, though this host is a member');
  }
});
