import { expect, test } from 'vitest';
import {
  configMap,
  expectCanaries,
  expectReadyNodes,
  expectRetired,
  plantCanaries,
  valueOfConfigMap,
} from '../support/canary.ts';
import { expectClockDiagnosed, killWhen, REBUILD_MOMENTS, STATE } from '../support/lifecycle.ts';
import { eventually, useLab } from '../support/scenario.ts';

const QUOTA = 64 * 1024 * 1024;
const etcd = { extraArgs: { 'quota-backend-bytes': QUOTA } };
const lab = useLab({ servers: 3, config: { programs: { etcd } } });
const [first, second, third] = [lab.node('server1'), lab.node('server2'), lab.node('server3')];
const FILE = '/var/lib/holdfast/manifests/shared.json';

test('a manifest on which servers differ waits until they agree, and is pruned when none has it', async () => {
  // A folder that is left empty prunes nothing.
  await first.write(`${STATE}/manifests/other.json`, JSON.stringify(configMap('other')));
  await first.write(FILE, JSON.stringify(configMap('shared', 'older')));
  await eventually(async () => expect(await valueOfConfigMap(lab, 'shared')).toBe('older'));
  await second.write(FILE, JSON.stringify(configMap('shared', 'newer')));
  await eventually(async () => {
    expect((await second.attempt('holdfast manifests')).stdout).toContain("differs in server1's shared.json");
  });
  expect(await valueOfConfigMap(lab, 'shared')).toBe('older');
  await first.write(FILE, JSON.stringify(configMap('shared', 'newer')));
  await eventually(async () => expect(await valueOfConfigMap(lab, 'shared')).toBe('newer'));
  await second.run(['rm', FILE]);
  await eventually(() => second.run('holdfast manifests | grep -x "Files: 0" && holdfast manifests'));
  await first.run(['rm', FILE]);
  await eventually(async () => expect(await valueOfConfigMap(lab, 'shared')).toBe(''));
});

const PKI = `${STATE}/pki`;
const ETCDCTL = `etcdctl --endpoints https://127.0.0.1:2379 --cacert ${PKI}/etcd-ca.crt --cert ${PKI}/etcd-client.pem --key ${PKI}/etcd-client.pem`;
const FILL = `head -c 500000 /dev/zero | ${ETCDCTL} put /filler`;
const slowly = { timeout: 100_000, interval: 2000 };

async function allEvents(): Promise<string> {
  return (await Promise.all([first, second, third].map((node) => node.run('holdfast events')))).join('\n');
}

test("a server whose clock is far ahead of the others' says so, and signs nothing", async () => {
  await plantCanaries(lab);
  await expectClockDiagnosed(third, '+400d', /clock is \S+ ahead of the other servers'/);
});

test('an etcd that nears its quota with unused space is defragmented before any alarm', async () => {
  const status = (field: string): string => `$(${ETCDCTL} endpoint status -w fields | awk '/"${field}"/ {print $3}')`;
  await first.run(`
    until [ ${status('DBSize')} -gt ${Math.round(0.85 * QUOTA)} ]; do for i in 1 2 3 4; do ${FILL}; done; done
    ${ETCDCTL} compact --physical ${status('Revision')}`);
  await eventually(async () => {
    expect((await allEvents()).match(/Defragmented etcd on server\d.*much of it was unused/g)).toHaveLength(3);
  }, slowly);
  expect(await allEvents()).not.toContain('alarm');
});

test('an etcd filled with history is compacted and defragmented, and takes writes again', async () => {
  const filled = await first.attempt(`for i in $(seq 200); do ${FILL}; done`);
  expect(filled.stderr).toContain('database space exceeded');
  await eventually(async () => {
    const events = await allEvents();
    expect(events).toContain("Cleared etcd's space alarm");
    expect(events.match(/Defragmented etcd on server\d.*it had a space alarm/g)).toHaveLength(3);
  }, slowly);
  await lab.apply(configMap('after-the-alarm'));
});

test('the surviving server goes on alone, through a kill at each step and with etcd on a mount of its own', async () => {
  await lab.poweroff('server1', 'server3');
  lab.kubectlNode = 'server2';
  await second.run(`mount --bind ${STATE}/etcd ${STATE}/etcd`);
  for (const moment of Object.values(REBUILD_MOMENTS)) {
    await second.run(killWhen('holdfast recover --yes', moment));
  }
  const said = await second.run('holdfast recover --yes');
  expect(said).toContain('Former servers (server1, server3)');
  expect(await second.run(`ls ${STATE}/set-aside/*/etcd/member/snap`)).toContain('db');
  await expectCanaries(lab);
  expect(await valueOfConfigMap(lab, 'after-the-alarm')).toBe('after-the-alarm');
  await expectReadyNodes(lab, ['server2']);
});

test('the former majority stops when it comes back, and one of it joins again', async () => {
  await lab.poweron('server1', 'server3');
  await expectRetired(first, 'this server is of an older one');
  await expectRetired(third, 'this server is of an older one');
  await first.run('cp /etc/holdfast/config.yaml /root/config.yaml; holdfast reset --local --yes');
  await first.run([
    'holdfast',
    'join',
    await second.run('holdfast token create --role server'),
    '--config',
    '/root/config.yaml',
  ]);
  await expectReadyNodes(lab, ['server1', 'server2']);
  lab.kubectlNode = 'server1';
  await expectCanaries(lab);
});
