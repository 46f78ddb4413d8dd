import { expect, test } from 'vitest';
import { commandLineOf, DROP_IN, setFlags, untilRolledBack } from '../support/config.ts';
import { eventsOf, programOf } from '../support/faults.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 3 });
const [server, worker1, worker2, worker3] = [
  lab.node('server1'),
  lab.node('worker1'),
  lab.node('worker2'),
  lab.node('worker3'),
];

async function actionsOn(node: TestNode): Promise<string[]> {
  return (await eventsOf(node, '--component', 'config')).map(({ action }) => action);
}

function untilCrashing(node: TestNode, program: 'kubelet' | 'kube-proxy'): Promise<void> {
  return eventually(async () => expect((await programOf(node, program)).phase).toBe('crash-looping'));
}

test.concurrent('a config that leaves containerd starting for ever is undone, also after a reboot', async () => {
  const registry = { configs: { 'registry.example.org': { tls: { ca_file: '/etc/ca.crt' } } } };
  const config = {
    disabled_plugins: ['io.containerd.grpc.v1.cri'],
    plugins: { 'io.containerd.grpc.v1.cri': { registry } },
  };
  await worker1.write(DROP_IN, JSON.stringify({ programs: { containerd: { config } } }));
  await worker1.reboot();
  expect(await untilRolledBack(worker1, 90_000)).toContain('programs.containerd.config.disabled_plugins');
});

test.concurrent('a kubelet that is down for another cause gets no config blamed', async () => {
  // This counts only when it starts, so the reload is what brings it down.
  await worker2.write(
    '/run/systemd/system/holdfast-kubelet.service.d/test.conf',
    '[Service]\nExecStartPre=/usr/bin/test -e /tmp/mended\n',
  );
  await setFlags(worker2, 'kubelet', 'v: 2');
  const first = await worker2.attempt('holdfast config reload');
  expect(first).toMatchObject({ code: 1, stdout: expect.stringContaining('has not run yet with kubelet') });
  expect(await actionsOn(worker2)).toEqual(['reloaded', 'undoing', 'resumed']);

  await setFlags(worker2, 'kubelet', 'v: 3');
  await worker2.attempt('holdfast config reload');
  expect(await actionsOn(worker2)).toEqual(['reloaded', 'undoing', 'resumed', 'reloaded']);
  await worker2.run('touch /tmp/mended');
  await eventually(() => worker2.run('holdfast status; grep "v: 3" /var/lib/holdfast/last-good-config.json'), {
    timeout: 60_000,
  });
  expect(await commandLineOf(worker2, 'kubelet')).toContain('--v=3');
});

test.concurrent('a bad config that release 0.1 kept as good is named, and the one that mends it is taken', async () => {
  await setFlags(server, 'kube-proxy', 'no-such-flag: 1');
  const { sources } = await eventually(() =>
    server.json<{ sources: object[] }>('cat /var/lib/holdfast/last-good-config.json'),
  );
  const kept = [...sources, { name: DROP_IN, text: `${await server.run(`cat ${DROP_IN}`)}\n` }];
  await server.run('systemctl stop holdfast; rm -f /var/lib/holdfast/config-trial.json');
  await server.write('/var/lib/holdfast/last-good-config.json', JSON.stringify({ format: 1, sources: kept }), '600');
  await server.run('systemctl start holdfast');
  await untilCrashing(server, 'kube-proxy');
  await eventually(async () =>
    expect((await server.attempt('holdfast status')).stdout).toContain(`no-such-flag (${DROP_IN}:3`),
  );

  await setFlags(server, 'kube-proxy', 'v: 2');
  await server.run('holdfast config reload');
  await eventually(() => server.run('holdfast status'));
  expect(await server.run('cat /var/lib/holdfast/last-good-config.json')).not.toContain('no-such-flag');
});

test.concurrent('a config with which every program answers, and the Node is NotReady, is undone', async () => {
  const plugins = { 'io.containerd.grpc.v1.cri': { cni: { conf_dir: '/var/empty-cni' } } };
  await worker3.write(DROP_IN, JSON.stringify({ programs: { containerd: { config: { plugins } } } }));
  await worker3.run('systemctl reload holdfast');
  expect(await untilRolledBack(worker3, 150_000)).toMatch(/cni\.conf_dir.*NotReady/);
  expect(await worker3.run('cat /var/lib/holdfast/last-good-config.json')).not.toContain('empty-cni');
});

test("etcd's data can be moved by the steps that the refusal gives", async () => {
  await lab.kubectl('create configmap precious');
  await setFlags(server, 'etcd', 'data-dir: /var/ssd');
  await server.run(
    'systemctl stop holdfast holdfast-etcd; mv /var/lib/holdfast/etcd /var/ssd; systemctl start holdfast',
  );
  await eventually(() => server.run('holdfast status'));
  expect(await commandLineOf(server, 'etcd')).toContain('--data-dir=/var/ssd');
  await lab.kubectl('get configmap precious');
});
