import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/time.ts';
import { paths } from '../../src/model/paths.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 3, workers: 2 });
const SERVERS = ['server1', 'server2', 'server3'];
const LONG = { timeout: 60 * SECOND, interval: SECOND };

function named(kind: 'member' | 'revoked'): Promise<string> {
  const query = `--selector=holdfast.dev/roster=${kind} --output=jsonpath={.items[*].data.name}`;
  return lab.kubectl(`get configmaps --namespace=holdfast-system ${query}`);
}

test('a server that has lost every copy of its keys takes them from another', async () => {
  const server = lab.node('server2');
  const digests = `cd ${paths.pki}; sha256sum encryption.key service-account.key etcd-ca.key front-proxy-ca.crt`;
  const before = await server.run(digests);
  await server.run(`systemctl stop holdfast; cd ${paths.state}; rm -r spare/pki programs/kube-apiserver/encryption.json
    cd pki; : > encryption.key; rm service-account.key etcd-ca.key; echo garbage > front-proxy-ca.crt
    systemctl start holdfast`);
  expect(await server.run(digests)).toBe(before);
  expect(await server.run(`cat ${paths.events}/current.jsonl`)).toContain('made it again from another server');
});

test("a dead host's Node stays deleted and is named, and is back with its taint when the host is", async () => {
  await lab.kubectl('taint node worker1 a=b:NoSchedule');
  await lab.poweroff('worker1');
  await lab.kubectl('delete node worker1');
  await eventually(async () => {
    const said = await Promise.all(SERVERS.map((name) => lab.node(name).attempt('holdfast status')));
    expect(said.find(({ stdout }) => stdout.includes('worker1 (its host does not answer)'))?.code).toBe(1);
  });
  expect(await lab.kubectl('get nodes --output=name')).not.toContain('worker1');
  await lab.poweron('worker1');
  await eventually(async () => {
    expect(await lab.kubectl('get node worker1 --output=jsonpath={.spec.taints[*].key}')).toMatch(/\ba\b/);
  }, LONG);
});

test('a server that missed a removal does not revive the node when the namespace is lost', async () => {
  await lab.node('server3').run('systemctl stop holdfast');
  await lab.node('server1').run('holdfast node remove worker2 --yes');
  await lab.kubectl('delete validatingadmissionpolicybinding holdfast-foundations');
  await eventually(() => lab.kubectl('delete namespace holdfast-system --wait=false'));
  await eventually(async () => expect(await named('revoked')).toBe(''));
  await lab.node('server3').run('systemctl start holdfast');
  await eventually(async () => {
    expect(await named('revoked')).toBe('worker2');
    expect(await named('member')).toBe('server1 server2 server3 worker1');
    expect(await lab.node('server3').run(`cat ${paths.state}/members.json`)).not.toContain('worker2');
  }, LONG);
  expect(await lab.kubectl('get nodes --output=name')).not.toContain('worker2');
});

test("kubeadm's bindings go while allowKubeadmJoin is false", async () => {
  await lab.kubectl(
    'create clusterrolebinding holdfast:kubeadm:approve-renewal --clusterrole=view --group=system:nodes',
  );
  for (const name of SERVERS) {
    await lab.node(name).configure({ certificates: { lifetime: '300d' } });
    await lab.node(name).run('systemctl reload holdfast');
  }
  await eventually(async () => {
    expect(await lab.kubectl('get clusterrolebindings --output=name')).not.toContain('holdfast:kubeadm');
  }, LONG);
});

test('CoreDNS gets new pods with its new account, and an edit of its config or of a policy is undone', async () => {
  const system = '--namespace=kube-system';
  const pods = async (): Promise<string[]> =>
    (await lab.kubectl(`get pods ${system} --selector=k8s-app=kube-dns --output=name`)).split('\n');
  const before = await pods();
  await lab.kubectl(`delete serviceaccount coredns ${system}`);
  await lab.kubectl(`patch configmap coredns ${system} --patch={"data":{"Corefile":"oops"}}`);
  const binding = 'validatingadmissionpolicybinding holdfast-records';
  await lab.kubectl(`patch ${binding} --type=merge --patch={"spec":{"validationActions":["Warn"]}}`);
  await eventually(async () => {
    expect(await lab.kubectl(`get configmap coredns ${system} --output=jsonpath={.data.Corefile}`)).not.toBe('oops');
    expect(await lab.kubectl(`get ${binding} --output=jsonpath={.spec.validationActions}`)).toBe('["Deny"]');
    expect(await pods()).not.toEqual(before);
  }, LONG);
  await lab.kubectl(`rollout status daemonset/coredns ${system} --timeout=90s`);
});
