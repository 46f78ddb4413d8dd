import { beforeAll, expect, test } from 'vitest';
import { expectAllWell, expectNamedByAll } from '../support/diagnose/judgements.ts';
import { eventsOf, untilHealthy } from '../support/faults.ts';
import { useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 1 });
const [server, worker] = [lab.node('server1'), lab.node('worker1')];

beforeAll(() => expectAllWell(server));

test("containerd's database and the kubelet's checkpoint are set aside, but not under running containers", async () => {
  const database = '/var/lib/holdfast/containerd/io.containerd.metadata.v1.bolt/meta.db';
  await worker.run(': > /var/lib/kubelet/cpu_manager_state; systemctl restart holdfast-kubelet || true');
  await server.run(`
    systemctl stop holdfast holdfast-kubelet holdfast-containerd
    dd if=/dev/urandom of=${database} bs=4096 count=8 conv=notrunc,fsync
    systemctl start holdfast
  `);
  await expectNamedByAll(server, server, 'meta.db is damaged.*invalid database');
  expect(await server.run('ls /var/lib/holdfast/containerd')).not.toContain('damaged');
  await lab.poweroff(server.name);
  await lab.poweron(server.name);
  await Promise.all([untilHealthy(server, {}, 60_000), untilHealthy(worker, {}, 60_000)]);
  await expectAllWell(server);
  for (const node of [server, worker]) {
    expect((await eventsOf(node)).filter(({ action }) => action === 'set-aside')).toHaveLength(1);
  }
  await server.run('test -s /var/lib/holdfast/containerd/damaged-*/io.containerd.metadata.v1.bolt/meta.db');
});
