import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { problems, untilHealthy, validate, WORKERS } from '../support/failover/cluster.ts';
import { eventually, useLab } from '../support/scenario.ts';

// Every host has two interfaces, and the blank ones become servers.
const lab = useLab({
  servers: 1,
  workers: 2,
  blank: 2,
  networks: 2,
  config: { components: { versions: { etcd: '3.5' } } },
});
const LONG = { timeout: MINUTE, interval: SECOND };
const ALL = ['server1', 'blank1', 'blank2', ...WORKERS];
const server = lab.node('server1');
const first = lab.node('blank1');
const second = lab.node('blank2');
let token: string;

async function etcdSummary(): Promise<string | undefined> {
  return (await validate(lab)).checks.find(({ id }) => id === 'etcd')?.summary;
}

test('a server whose cluster-wide settings conflict is refused', async () => {
  token = await server.run('holdfast token create --role server --uses 2');
  await first.configure({ podRange: '10.100.0.0/16' });
  const { code, stderr } = await first.attempt(['holdfast', 'join', token]);
  expect(code).not.toBe(0);
  expect(stderr).toContain('podRange is 10.100.0.0/16 here and 10.244.0.0/16 in the cluster');
  await first.configure({});
});

test('a join that loses power half-way leaves the only server working, and its learner is dropped', async () => {
  // Cut off from its peer, the learner cannot catch up before the power goes. The rules end with the boot.
  await first.run('iptables -A INPUT -p tcp --dport 2380 -j DROP; iptables -A OUTPUT -p tcp --dport 2380 -j DROP');
  await first.run(['systemd-run', '--setenv=PATH', 'holdfast', 'join', token, '--ignore=server-ports']);
  await eventually(async () => expect(await server.run('holdfast events')).toContain('added blank1 as a learner'));
  await lab.poweroff('blank1');
  expect(await lab.kubectl('create configmap meanwhile')).toContain('created');
  await eventually(async () => expect(await server.run('holdfast events')).toContain('dropped the learner blank1'), {
    timeout: 60 * SECOND,
    interval: SECOND,
  });
});

test('that join resumes while another starts, and both get a vote', async () => {
  await lab.poweron('blank1');
  await Promise.all([first, second].map((node) => node.run(['holdfast', 'join', token])));
  await untilHealthy(lab);
  expect(await etcdSummary()).toMatch(/^3 of 3 members are in quorum/);
});

test('a reimaged server replaces its old self only on request', async () => {
  await second.run('holdfast reset --local --yes');
  await second.configure({});
  expect((await second.attempt(['holdfast', 'join', token])).stderr).toContain('already has a node named blank2');
  await second.run(['holdfast', 'join', await server.run('holdfast token create --replaces blank2')]);
  await untilHealthy(lab);
  expect(await etcdSummary()).toMatch(/^3 of 3 members are in quorum/);
  expect(await second.run('kubectl get configmap meanwhile --output=name')).toBe('configmap/meanwhile');
});

test('after a cold start with one server frozen, the workers return', async () => {
  await lab.poweroff(...ALL);
  await lab.poweron('blank2');
  await eventually(() => lab.node('blank2').run('systemctl is-active holdfast-etcd'));
  await lab.node('blank2').run("systemctl kill --signal=STOP 'holdfast*'");
  await lab.poweron('worker2', 'blank1', 'worker1', 'server1');
  await eventually(
    async () => expect((await problems(lab)).filter((line) => !line.includes(' blank2: '))).toEqual([]),
    LONG,
  );
  await lab.poweroff('blank2');
  await lab.poweron('blank2');
  await untilHealthy(lab);
});
