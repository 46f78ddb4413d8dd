import { expect, test } from 'vitest';
import { configMap, expectCanaries, expectRetired, valueOfConfigMap } from '../support/canary.ts';
import { killWhen, REBUILD_MOMENTS, STATE } from '../support/lifecycle.ts';
import { eventually, lab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const survivor = lab.node('server2');
const RECOVER = 'holdfast recover --yes';

test('recovery is refused while there is a quorum', async () => {
  const refused = await survivor.attempt(RECOVER);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('nothing to recover') });
});

test('the surviving server goes on alone, through a kill and with the last write', async () => {
  lab.kubectlNode = 'server2';
  // The other two could acknowledge a write that this one has not yet seen. A read through its own etcd rules that out.
  await eventually(() => lab.apply(configMap('last-write')));
  await eventually(() => lab.kubectl('--server=https://127.0.0.1:6443 get configmap last-write'));
  await lab.poweroff('server1', 'server3');
  await survivor.run(killWhen(RECOVER, REBUILD_MOMENTS.editing));
  expect(await survivor.run(RECOVER)).toContain('Former servers (server1, server3)');
  expect(await survivor.run(`ls ${STATE}/set-aside/*/etcd/member/snap`)).toContain('db');
  await expectCanaries(lab);
  expect(await valueOfConfigMap(lab, 'last-write')).toBe('last-write');
});

test('the former majority stops when it comes back, and a worker follows the survivor', async () => {
  await lab.poweron('server1', 'server3');
  await lab.apply(busyboxPod('after', 'exec sleep 600', { nodeName: 'worker1' }));
  await expectRetired(lab.node('server1'), 'this server is of an older one');
  await expectRetired(lab.node('server3'), 'this server is of an older one');
  expect(await eventually(() => lab.kubectl('exec after -- echo works'), { timeout: 60_000 })).toBe('works');
  expect(await lab.kubectl('get nodes --output=name')).not.toMatch(/server[13]/);
});
