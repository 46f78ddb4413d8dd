import { expect, test } from 'vitest';
import {
  configMap,
  expectCanaries,
  expectReadyNodes,
  expectRetired,
  plantCanaries,
  valueOfConfigMap,
} from '../support/canary.ts';
import { STATE } from '../support/lifecycle.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ blank: 4 });
const [server, spare, worker, removed] = [
  lab.node('blank1'),
  lab.node('blank2'),
  lab.node('blank3'),
  lab.node('blank4'),
];
const POLICY = '/etc/audit-policy.yaml';
const programs = {
  etcd: { extraArgs: { 'data-dir': '/var/ssd/etcd', 'wal-dir': '/var/ssd/wal' } },
  'kube-apiserver': { extraArgs: { 'audit-policy-file': POLICY } },
};
const backup = { keep: 0, hook: ['sh', '-c', 'cp "$0" /var/tmp/shipped'] };
const BLANK = 'rm -f /etc/holdfast/config.d/* /etc/holdfast/config.yaml';

async function problems(node: TestNode): Promise<string[]> {
  const status = JSON.parse((await node.attempt('holdfast status --json')).stdout) as { problems: { id: string }[] };
  return status.problems.map(({ id }) => id);
}

test('a hook gets no backup in the clear, and an output replaces nothing but a backup', async () => {
  await server.write(POLICY, 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]\n');
  await server.configure({ programs, backup });
  await server.run('holdfast init');
  const token = await server.run('holdfast token create');
  await Promise.all([worker, removed].map((node) => node.run(['holdfast', 'join', token])));
  await plantCanaries(lab);

  await eventually(async () =>
    expect(await problems(server)).toEqual(expect.arrayContaining(['backup-hook-withheld', 'backup-only-here'])),
  );
  const bare = await server.attempt('holdfast backup --output /root/backup');
  expect(bare).toMatchObject({ code: 1, stderr: expect.stringContaining('backup.passphraseFile') });
  expect(await server.run('test ! -e /var/tmp/shipped; holdfast backup verify /root/backup')).toContain(POLICY);
  for (const output of [POLICY, '/var/nas/new/']) {
    expect(await server.attempt(`holdfast backup --output ${output}`)).toMatchObject({ code: 2 });
  }
  await server.run(
    'holdfast backup --unencrypted --output /dev/stdout > /root/backup; cmp /root/backup /var/tmp/shipped',
  );
  expect(await server.run('holdfast events')).toContain('backup to standard output');
  await spare.write('/root/backup', Buffer.from(await server.run('base64 /root/backup'), 'base64'));
  await lab.apply(configMap('after-the-backup'));
});

test('a restore is refused while the server answers, even with its daemon down', async () => {
  await spare.run(BLANK);
  const refusal = { code: 1, stderr: expect.stringContaining(`blank1 (${await server.address()}) answers`) };
  expect(await spare.attempt('holdfast restore /root/backup --yes')).toMatchObject(refusal);
  await server.run('systemctl stop holdfast');
  const again = await spare.attempt('holdfast restore /root/backup --yes');
  await server.run('systemctl start holdfast');
  expect(again).toMatchObject(refusal);
  expect(await spare.run('ls /var/lib')).not.toContain('holdfast');
});

test('a drill serves the backup, sends production no packet, and runs no hook', async () => {
  const production = await Promise.all([server, worker, removed].map((node) => node.address()));
  await spare.run(`iptables -t raw -A OUTPUT -d ${production.join(',')}`);
  await spare.run('holdfast restore /root/backup --isolated');
  await spare.run(
    'kubectl get configmap/canary secret/canary; holdfast backup --unencrypted; test ! -e /var/tmp/shipped',
  );
  expect(await spare.run('kubectl get nodes --output=name')).toBe('node/blank2');
  expect(await spare.run('kubectl get node blank2 --output=jsonpath={.spec.taints}')).toContain('holdfast.dev/drill');
  expect(await spare.run('kubectl get machineconfigpools --output=jsonpath={.items[*].spec.paused}')).toBe('true true');
  await eventually(async () => expect(await problems(spare)).toContain('restore-drill'));
  expect((await spare.run('iptables-save -c -t raw')).match(/^\[\d+:\d+\] -A OUTPUT -d/gm)).toEqual(
    production.map(() => '[0:0] -A OUTPUT -d'),
  );
  const drillAddress = await spare.address();
  expect((await worker.attempt(['holdfast', 'gossip', 'meet', drillAddress])).code).toBe(1);
  expect(await valueOfConfigMap(lab, 'after-the-backup')).toBe('after-the-backup');
  await spare.run(`holdfast reset --yes; ${BLANK}; rm -f ${POLICY}`);
});

test('a typo stops no scheduled backup, retention spares what it did not make, and a failure is a fault', async () => {
  const theirs = ['', '-0123456789abcdef'].map(
    (id) => `${STATE}/backups/scheduled-blank1-2020-01-01T000000.000Z${id}.tar.gz`,
  );
  await server.run(`mkdir -p ${STATE}/backups; touch ${theirs.join(' ')}`);
  await server.configure({ programs, backup: { every: '5s', keep: 1, passphraseFile: '/root/passphrase' } });
  await server.run('systemctl reload holdfast');
  await eventually(async () => expect(await problems(server)).toContain('backup-failing'));
  expect((await server.attempt('holdfast status')).code).toBe(1);
  await server.run('echo "extraSan: 1" >> /etc/holdfast/config.yaml; head -c 32 /dev/urandom > /root/passphrase');
  await eventually(async () => expect(await server.run('holdfast events')).toContain('have taken its place'));
  await eventually(async () => expect(await problems(server)).not.toContain('backup-failing'));
  expect(await server.run('holdfast backup list')).toMatch(/\(another\).*unknown.*\(this\)/s);
  await server.configure({ programs, backup: { keep: 0 } });
  await server.run('holdfast config reload');
});

test('the backup that the schedule wrote is whole, and opens only with the passphrase', async () => {
  // The schedule is off again, but a backup that was under way may still replace the one listed.
  const verify = `holdfast backup verify "$(ls ${STATE}/backups/scheduled-*.enc | tail -1)"`;
  expect(await eventually(() => server.run(`${verify} --passphrase-file /root/passphrase`))).toContain('is whole');
  await eventually(async () => {
    const { stderr } = await server.attempt(`echo barley | ${verify} --passphrase-file -`);
    expect(stderr).toContain('the passphrase is wrong');
  });
});

test('a take-over retires the server, and revives no token and no revoked key', async () => {
  await server.run('holdfast node remove blank4 --yes');
  await eventually(() => worker.run(`test -e ${STATE}/revocations.json`));
  // Now only the workers can tell of the server, whichever answers first, and only blank3 of the revocation.
  const block = `OUTPUT -d ${await server.address()} -j REJECT`;
  await spare.run(`iptables -A ${block}`);
  expect((await spare.attempt('holdfast restore /root/backup')).stderr).toMatch(/blank1 \(.*, as blank[34] says\)/);
  expect(await spare.run('holdfast restore /root/backup --take-over --yes')).toContain('Former servers (blank1)');
  await spare.run(`iptables -D ${block}`);
  lab.kubectlNode = 'blank2';
  await expectCanaries(lab);
  await expectReadyNodes(lab, ['blank2', 'blank3']);
  expect(await lab.kubectl('get configmaps -n holdfast-system --output=name')).toContain('revoked.');
  expect(await spare.run('holdfast token list --json')).not.toContain('valid');
  await expectRetired(server, 'this server is of an older one');
  await eventually(async () => expect(await problems(server)).toContain('node-retired'));
  expect(await server.run('holdfast events')).not.toContain('did not cause');
});

test('the retired server gives up its data, and can take the cluster back', async () => {
  expect(await server.run('holdfast backup verify $(holdfast backup --output /root/last)')).toContain('is whole');
  await server.run('holdfast restore /root/last --take-over --yes');
  lab.kubectlNode = 'blank1';
  expect(await valueOfConfigMap(lab, 'after-the-backup')).toBe('after-the-backup');
  await server.run(`ls ${STATE}/set-aside/*/etcd/member/snap/db ${STATE}/set-aside/*/etcd-wal/*.wal`);
  await expectRetired(spare, 'this server is of an older one');
  await expectReadyNodes(lab, ['blank1', 'blank3']);
});
