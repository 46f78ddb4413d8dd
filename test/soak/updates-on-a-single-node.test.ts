import { expect, it } from 'vitest';
import { eventually, useLab } from '../support/scenario.ts';
import { budget, machineConfig, pool, webDeployment } from '../support/updates/manifests.ts';
import { Operator } from '../support/updates/operator.ts';

const lab = useLab({ servers: 1 });
const operator = new Operator(lab);
const server = lab.node('server1');
const motd = (contents: string): object =>
  machineConfig('50-motd', 'master', { files: [{ path: '/etc/motd', contents }] });
const WAIT = '--wait --timeout 30s';

it('shows a diff in a dry run, and undoes a roll-out', async () => {
  await operator.apply([pool('master', { minHealthy: '0s' }), motd('one\n')], WAIT);
  expect(await operator.apply([motd('two\n')], '--dry-run')).toMatch(
    /changed \/etc\/motd[\s\S]*-one\s+\+two[\s\S]*server1: no disruption/,
  );
  expect(await operator.apply([motd('two\n')], WAIT)).toContain('machineconfig/50-motd configured');
  expect(await operator.holdfast(`rollout undo ${WAIT}`)).toMatchObject({ code: 0 });
  expect(await server.run('cat /etc/motd')).toBe('one');
  await server.run('echo edit >> /etc/motd');
  await eventually(
    async () => expect((await operator.holdfast('rollout status')).stdout).toContain('Drift on server1: /etc/motd'),
    { timeout: 10_000 },
  );
  expect((await operator.holdfast('rollout diff')).stdout).toContain('+edit');
});

it('names a faulty config that kubectl stored, and gives it to no node', async () => {
  await lab.apply(machineConfig('bad', 'master', { files: [{ path: '/etc/../x' }] }));
  const { code, stderr } = await operator.holdfast('rollout status --watch --timeout 20s');
  expect([code, stderr]).toEqual([1, expect.stringContaining('MachineConfig bad: spec.files[0].path')]);
  await lab.kubectl('delete machineconfig bad');
});

it('drains on request, and spares a protected pod until it is told not to', async () => {
  await lab.apply(webDeployment('held', 1), budget('held', { minAvailable: 1 }));
  await lab.kubectl('rollout status deployment/held --timeout=40s');
  await eventually(async () =>
    expect((await operator.holdfast('drain server1 --dry-run')).stdout).toContain('can never allow'),
  );
  expect(await operator.holdfast('drain server1 --timeout 8s')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('budget default/held'),
  });
  expect(await operator.cordoned()).toEqual(['server1']);
  expect(await operator.holdfast('drain server1 --override-budgets --yes --timeout 30s')).toMatchObject({ code: 0 });
  expect(await operator.cordoned()).toEqual(['server1']);
  await lab.kubectl('uncordon server1');
});

it('takes a local fix while the API is down, and keeps it when the API is back', async () => {
  const apiServer = (signal: string): Promise<string> =>
    server.run(`systemctl kill --signal=${signal} holdfast-kube-apiserver`);
  await apiServer('STOP');
  await operator.apply([motd('fixed\n')], '--local').finally(() => apiServer('CONT'));
  await eventually(async () =>
    expect((await operator.pool('master'))?.nodes[0]).toMatchObject({ state: 'Updated', fixedLocally: true }),
  );
  expect(await server.run('cat /etc/motd')).toBe('fixed');
  expect(await server.run('holdfast rollout undo --local >/dev/null; cat /etc/motd')).toBe('one');
});

it('reports reboot-required, and answers it once the pool opts in and the downtime is accepted', async () => {
  await server.run('touch /var/run/reboot-required');
  await eventually(async () =>
    expect((await operator.pool('master'))?.nodes[0]).toMatchObject({ state: 'Updated', rebootRequired: true }),
  );
  await operator.apply([pool('master', { minHealthy: '0s', ignoreRebootRequired: false })]);
  await operator.waitsFor('master', 'server1', '--accept-downtime');
  await operator.holdfast('rollout resume master --accept-downtime');
  await eventually(async () => expect(await operator.boots('server1')).toEqual([2]), { timeout: 60_000 });
  await eventually(() => operator.settle(), { timeout: 60_000 });
  expect(await server.run('holdfast events')).toContain('rebooting, because /var/run/reboot-required asks for it');
});

it('rolls back a drop-in that keeps the daemon itself from starting', async () => {
  const dropins = [{ name: '50-broken.conf', contents: '[Service]\nExecStart=\nExecStart=/bin/false\n' }];
  const broken = machineConfig('60-daemon', 'master', { units: [{ name: 'holdfast.service', dropins }] });
  await operator.apply([pool('master', { healthTimeout: '5s', minHealthy: '0s' }), broken]);
  // The consent to the reboot before this one is spent.
  await operator.waitsFor('master', 'server1', '--accept-downtime');
  await operator.holdfast('rollout resume master --accept-downtime');
  const halted = async (): Promise<void> =>
    expect((await operator.pool('master'))?.reason).toContain("holdfast's daemon did not run");
  await eventually(async () => expect(await operator.boots('server1')).toEqual([4]), { timeout: 90_000 });
  await eventually(halted, { timeout: 60_000, interval: 1000 });
  expect(await server.run('ls /etc/systemd/system')).not.toMatch(/holdfast-update-guard|holdfast.service.d/);
});
