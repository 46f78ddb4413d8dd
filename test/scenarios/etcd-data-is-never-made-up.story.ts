import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/time.ts';
import { paths } from '../../src/model/paths.ts';
import type { Problem } from '../../src/model/problems.ts';
import type { ProgramState } from '../../src/model/program-state.ts';
import { pkiFiles } from '../../src/runtime/pki/files.ts';
import { eventually, lab } from '../support/scenario.ts';

const LONG = { timeout: 60 * SECOND, interval: SECOND };
const MEMBER = `${paths.etcdData}/member`;
const STOP =
  'systemctl stop holdfast; systemctl kill --signal=KILL holdfast-kube-apiserver; systemctl stop holdfast-kube-apiserver holdfast-etcd';
const CLIENT = pkiFiles.leaf('etcd-client');

async function statusOf(name: string): Promise<{ code: number; said: string; etcd: ProgramState | undefined }> {
  const { code, stdout } = await lab.node(name).attempt('holdfast status --json');
  const { problems = [], programs } = JSON.parse(stdout) as { problems?: Problem[]; programs: ProgramState[] };
  const said = problems.map(({ message, fix }) => `${message} ${fix}`).join('\n');
  return { code, said, etcd: programs.find((program) => program.name === 'etcd') };
}

function untilHeld(name: string, words: string): Promise<void> {
  const held = { code: 1, said: expect.stringContaining(words), etcd: { phase: 'waiting' } };
  return eventually(async () => expect(await statusOf(name)).toMatchObject(held), LONG);
}

function untilWell(name: string): Promise<void> {
  return eventually(async () => expect(await statusOf(name)).toMatchObject({ code: 0 }), LONG);
}

function ownAnswer(name: string): Promise<string> {
  const command = 'kubectl --server=https://127.0.0.1:6443 get configmap precious --output=jsonpath={.data.word}';
  return eventually(() => lab.node(name).run(command), LONG);
}

test('a first server that boots alone with an empty folder waits, refuses to rejoin, and goes on with its data', async () => {
  const server = lab.node('server1');
  await lab.kubectl('create configmap precious --from-literal=word=unaltered-value');
  await server.run(`${STOP}; mv ${MEMBER} ${MEMBER}.away`);
  await lab.poweroff('server1', 'server2', 'server3');
  await lab.poweron('server1');
  await untilHeld('server1', "etcd's data is missing");
  expect((await server.attempt('systemctl start holdfast-etcd')).code).not.toBe(0);
  const rejoin = await server.attempt('holdfast etcd rejoin --yes');
  expect(rejoin).toMatchObject({ code: 1, stderr: expect.stringContaining('only good copy') });
  await lab.poweron('server2', 'server3');
  await server.run(`test ! -e ${MEMBER}; mv ${MEMBER}.away ${MEMBER}`);
  expect(await ownAnswer('server1')).toBe('unaltered-value');
  await Promise.all(['server1', 'server2', 'server3'].map(untilWell));
});

test("data that vanishes under etcd is a fault, and neither another member's nor an older copy is started on", async () => {
  const server = lab.node('server3');
  await server.run(`mv ${MEMBER} ${MEMBER}.away`);
  // etcd runs on until it next prunes its folder, which it does every 30 s. Either state is a fault.
  const missing = { code: 1, said: expect.stringContaining("etcd's data is missing") };
  await eventually(async () => expect(await statusOf('server3')).toMatchObject(missing));
  const head = await lab.node('server2').run(`head -c 4096 ${MEMBER}/wal/*.wal | base64`);
  const plant = `mkdir -p ${MEMBER}/wal ${MEMBER}/snap; cp ${MEMBER}.away/snap/db ${MEMBER}/snap`;
  const log = '0000000000000000-0000000000000000.wal';
  await server.run(`${plant}; base64 -d > ${MEMBER}/wal/${log}`, { input: head });
  await server.attempt('systemctl kill --signal=KILL holdfast-etcd');
  await untilHeld('server3', "is not this server's");
  expect((await server.attempt('systemctl start holdfast-etcd')).code).not.toBe(0);
  expect(await server.run('journalctl --unit=holdfast-etcd --lines=40')).toContain('does not start etcd');
  await server.run(`head -c 4096 ${MEMBER}.away/wal/${log} > /tmp/log; mv /tmp/log ${MEMBER}/wal/${log}`);
  await untilHeld('server3', 'is an older copy');
  await server.run(`mv ${MEMBER} ${MEMBER}.planted; mv ${MEMBER}.away ${MEMBER}`);
  await untilWell('server3');
  expect(await server.run('systemctl show --property=RequiresMountsFor holdfast-etcd')).toContain(paths.etcdData);
});

test('a member that diverges stops serving, and one command mends it under a CORRUPT alarm', async () => {
  const server = lab.node('server2');
  // The running etcd maps its database, and so sees the change.
  const database = `${MEMBER}/snap/db`;
  await server.run(`for at in $(grep -abo unaltered-value ${database} | cut -d: -f1); do
    printf X | dd of=${database} bs=1 seek=$at conv=notrunc status=none; done; systemctl restart holdfast`);
  await untilHeld('server2', 'has diverged');
  await eventually(async () =>
    expect((await server.attempt('systemctl is-active holdfast-kube-apiserver')).code).not.toBe(0),
  );
  expect((await lab.node('server1').attempt('holdfast validate')).code).toBe(1);
  const needed = await lab.node('server1').attempt('holdfast etcd rejoin --yes');
  expect(needed).toMatchObject({ code: 1, stderr: expect.stringContaining('only good copy') });

  const { memberId } = await server.json<{ memberId: string }>(`cat ${paths.state}/etcd-member.json`);
  const alarm = JSON.stringify({ action: 'ACTIVATE', memberID: memberId, alarm: 'CORRUPT' });
  const tls = ['--cacert', pkiFiles.authority('etcd'), '--cert', CLIENT, '--key', CLIENT];
  await lab.node('server1').run(['curl', '-sSf', ...tls, '-d', alarm, 'https://127.0.0.1:2379/v3/maintenance/alarm']);
  await eventually(async () => expect((await statusOf('server3')).said).toContain('CORRUPT alarm for server2'));

  const { setAside } = await server.json<{ setAside: string[] }>('holdfast etcd rejoin --yes --json');
  await server.run(`grep -q Xnaltered-value ${setAside[0]}/snap/db`);
  expect(await ownAnswer('server2')).toBe('unaltered-value');
  await lab.kubectl('create configmap afterwards');
  await Promise.all(['server1', 'server2', 'server3'].map(untilWell));
});
