import { beforeAll, expect, test } from 'vitest';
import { expectHealthy, expectRoot, explain, faultsOf } from '../support/diagnose/ask.ts';
import { expectNamed, mend, prepare, QUICK } from '../support/diagnose/provocations.ts';
import { kubeadmCluster } from '../support/kubeadm.ts';
import { useLab } from '../support/scenario.ts';

const lab = useLab({ blank: 2 });
const [server, worker] = [lab.node('blank1'), lab.node('blank2')];

beforeAll(async () => {
  await kubeadmCluster(lab, server.name, [worker.name]);
  await prepare(worker);
});

test('a healthy kubeadm init and join give no fault', async () => {
  await expectHealthy(server, 'kubeadm-init');
  await expectHealthy(worker, 'kubeadm-join');
});

test.for(QUICK)('$id is named first', async (provocation, { onTestFinished }) => {
  onTestFinished(() => mend(worker, provocation), 30_000);
  await expectNamed(worker, provocation);
});

test('faults that were mended are no longer faults', async () => {
  await expectHealthy(worker, 'kubeadm-mended');
  const { findings } = await explain(worker);
  expect(findings.find(({ id }) => id === 'swap-enabled')).toMatchObject({ status: 'passed' });
});

test('a bundle keeps what doctor saw, and none of the secrets', async () => {
  const secrets = await server.run(`
    token=$(kubeadm token create)
    key=$(sed -n 3p /etc/kubernetes/pki/ca.key)
    account=$(kubectl create token default)
    (echo "joining with $token"; echo "Authorization: Bearer $account"; cat /etc/kubernetes/pki/ca.key /etc/kubernetes/admin.conf) | systemd-cat -t careless
    sysctl -q net.ipv4.ip_forward=0
    journalctl --sync
    holdfast bundle -o /root/node.tar.gz > /dev/null
    printf '%s\\n' $token $key $account $(grep -oP '(?<=client-key-data: ).*' /etc/kubernetes/admin.conf | cut -c100-160)
  `);
  const content = await server.run('tar -xzOf /root/node.tar.gz');
  expect(content).toContain('joining with [removed]');
  expect(secrets.split('\n').filter((secret) => content.includes(secret))).toEqual([]);
  const diagnosis = JSON.parse((await server.attempt('holdfast explain --json /root/node.tar.gz')).stdout);
  expectRoot(diagnosis, 'ip-forward-disabled');
  expect(faultsOf(diagnosis)).toHaveLength(1);
});
