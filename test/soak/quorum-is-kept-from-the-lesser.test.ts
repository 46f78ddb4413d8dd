import { expect, test } from 'vitest';
import { configMap, valueOfConfigMap } from '../support/canary.ts';
import { STATE } from '../support/lifecycle.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 3, config: { backup: { keep: 0 } } });
const [first, ahead, behind] = [lab.node('server1'), lab.node('server2'), lab.node('server3')];
const PKI = `${STATE}/pki`;
const ETCDCTL = `etcdctl --endpoints https://127.0.0.1:2379 --cacert ${PKI}/etcd-ca.crt --cert ${PKI}/etcd-client.pem --key ${PKI}/etcd-client.pem`;

test('a restore on one of three live servers names the other two', async () => {
  const refused = await first.attempt('holdfast restore $(holdfast backup) --yes');
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/server[23] \(.*server[23] \(.* answer/) });
});

test('a survivor that lacks writes may not recover, whether or not the etcd of the other serves', async () => {
  await behind.run('for chain in INPUT OUTPUT; do iptables -I $chain -p tcp --dport 2380 -j DROP; done');
  await eventually(() => lab.apply(configMap('late')));
  await lab.poweroff('server1');
  const refusal = { code: 1, stderr: expect.stringContaining('server2 has newer data than server3') };
  await eventually(async () => expect(await behind.attempt('holdfast recover --yes')).toMatchObject(refusal));
  await ahead.run('systemctl restart holdfast-etcd');
  expect(await behind.attempt('holdfast recover --yes')).toMatchObject(refusal);
});

test('a backup without a quorum is doubtful, and the best survivor recovers', async () => {
  expect(await ahead.run('holdfast backup verify $(holdfast backup)')).toContain('doubtful');
  await ahead.run('holdfast recover --yes');
  lab.kubectlNode = 'server2';
  expect(await valueOfConfigMap(lab, 'late')).toBe('late');
});

test('a backup with no roster is not whole', async () => {
  await ahead.run(`systemctl stop holdfast; ${ETCDCTL} del --prefix /registry/configmaps/holdfast-system/node.`);
  const verified = await ahead.attempt('holdfast backup verify $(holdfast backup)');
  expect(verified).toMatchObject({ code: 1, stderr: expect.stringContaining('is incomplete: its data has no roster') });
});
