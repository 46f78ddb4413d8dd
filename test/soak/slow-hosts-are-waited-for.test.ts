import { expect, test } from 'vitest';
import { SECOND, sleep } from '../../src/base/time.ts';
import { untilHealthy } from '../support/faults.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ servers: 1, blank: 1 });
const [server, blank] = [lab.node('server1'), lab.node('blank1')];
const DROP_IN = '/run/systemd/system/holdfast.service.d/test.conf';
const ELECTED = ['kube-controller-manager', 'kube-scheduler'] as const;
let token: string;

async function leases(): Promise<string[]> {
  const names = await server.run('kubectl get leases --namespace=kube-system --output=name');
  return ELECTED.filter((name) => names.includes(name));
}

test("a lone server's controller manager and scheduler outlast an API that stalls", async () => {
  const pids = await untilHealthy(server);
  await server.run(`holdfast maintenance on --reason stalling; kill -STOP ${pids['kube-apiserver']}`);
  // A leader would give up after 10 s.
  await sleep(16 * SECOND);
  await server.run(`kill -CONT ${pids['kube-apiserver']}`);
  expect(await untilHealthy(server)).toEqual(pids);
  await server.run('holdfast maintenance off');
  expect(await leases()).toEqual([]);
});

test('a drain there waits for the controller manager, though it has no Lease', async () => {
  await lab.apply(busyboxPod('evicted', 'sleep 9999', { nodeName: 'server1' }));
  await server.run('holdfast maintenance on --reason draining; systemctl stop holdfast-kube-controller-manager');
  const { stderr } = await server.attempt('holdfast drain server1 --force --timeout 2s');
  expect(stderr).toContain('a controller manager to be at work');
  await server.run('holdfast maintenance off');
  await server.run('holdfast drain server1 --force --timeout 30s; kubectl uncordon server1');
});

test('a join fails at a daemon in a crash loop', async () => {
  token = await server.run('holdfast token create --role server');
  await blank.write(DROP_IN, '[Service]\nEnvironment=NODE_OPTIONS=--no-such-option\n');
  const { code, stderr } = await blank.attempt(['holdfast', 'join', token]);
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringMatching(/daemon will not start.*no-such-option/s),
  });
});

test('it waits for a daemon that is only slow, and the two servers then elect', async () => {
  await blank.write(DROP_IN, '[Service]\nExecStartPre=/bin/sleep 25\n');
  await blank.run('systemctl daemon-reload');
  const { code, stderr } = await blank.attempt(['holdfast', 'join', token]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('Waiting for the daemon') });
  await eventually(async () => expect(await leases()).toEqual(ELECTED));
  expect(await server.run('ps -eww -o args')).not.toContain('--leader-elect=false');
});

test('the server that is left alone drops the Leases', async () => {
  await server.run('holdfast node remove blank1 --yes');
  await eventually(async () => expect(await leases()).toEqual([]));
  await untilHealthy(server);
});
