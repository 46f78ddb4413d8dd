import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { paths } from '../../src/model/paths.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1 });
const server = lab.node('server1');
const LONG = { timeout: MINUTE, interval: SECOND };
const FOLDER = '/var/ssd-etcd';

function untilStatusSays(words: string): Promise<void> {
  const told = { code: 1, stdout: expect.stringContaining(words) };
  return eventually(async () => expect(await server.attempt('holdfast status --json')).toMatchObject(told), LONG);
}

async function expectOwnData(): Promise<void> {
  await eventually(() => server.run('holdfast status && kubectl get configmap precious'), LONG);
}

test('a data-dir without the data is not started on, and etcd follows once the data is there', async () => {
  await lab.kubectl('create configmap precious');
  await server.run(`systemctl stop holdfast holdfast-etcd; mv ${paths.etcdData}/member /var/on-its-way`);
  await server.configure({ programs: { etcd: { extraArgs: { 'data-dir': FOLDER } } } });
  await server.run('systemctl start holdfast');
  await untilStatusSays(`${FOLDER}/member/snap/db does not exist`);
  await server.run(`mkdir -m 700 ${FOLDER}; mv /var/on-its-way ${FOLDER}/member`);
  await expectOwnData();
});

test('a lone server cannot rejoin', async () => {
  const refused = { code: 1, stderr: expect.stringContaining('is the only server') };
  expect(await server.attempt('holdfast etcd rejoin --yes')).toMatchObject(refused);
});

test('a disk that fails to mount at boot is waited for, and mounted when it comes', async () => {
  await server.run(`systemctl stop holdfast holdfast-etcd; mv ${FOLDER} /var/disk; mkdir ${FOLDER}; sync`);
  await server.write(`${paths.units}/disk.service`, '[Service]\nType=oneshot\nExecStart=test -e /var/disk-is-here\n');
  const mount = `[Unit]\nRequires=disk.service\nAfter=disk.service\nDefaultDependencies=no\n[Mount]\nWhat=/var/disk\nWhere=${FOLDER}\nOptions=bind\n`;
  await server.write(`${paths.units}/var-ssd\\x2detcd.mount`, mount);
  await lab.poweroff('server1');
  await lab.poweron('server1');
  await untilStatusSays("etcd's data is missing");
  await eventually(() => server.run('systemctl is-failed disk.service'), LONG);
  await server.run(`test ! -e ${FOLDER}/member; touch /var/disk-is-here`);
  await expectOwnData();
});

test('a database that is cut short is named', async () => {
  await server.run(`systemctl stop holdfast holdfast-etcd; truncate -s 100000 ${FOLDER}/member/snap/db`);
  await server.run('systemctl start holdfast');
  await untilStatusSays('is cut short');
  expect((await server.attempt('holdfast doctor')).stdout).toContain('holdfast restore');
});
