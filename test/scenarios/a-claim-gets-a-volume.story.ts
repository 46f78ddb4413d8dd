import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually, lab } from '../support/scenario.ts';
import { claim, entryOnce, expectEvent, kubectl, NAMESPACE, namespace, runPod } from '../support/volumes.ts';

const worker = lab.node('worker1');
const CONFIG = '/etc/holdfast/config.d/volumes.yaml';

// The host's own disk may be so full that nothing stays set aside.
beforeAll(async () => {
  await worker.write(CONFIG, 'storage: { path: /mnt/volumes }');
  await worker.run('mkdir -p /mnt/volumes; mount -t tmpfs volumes /mnt/volumes; holdfast config reload');
});

afterAll(async () => {
  await kubectl('delete pods,persistentvolumeclaims --all');
  await eventually(async () => expect(await lab.kubectl('get persistentvolumes')).not.toContain(`${NAMESPACE}/db`));
  await worker.run(`rm ${CONFIG}; holdfast config reload; umount --lazy /mnt/volumes`);
  await lab.kubectl(`delete namespace ${NAMESPACE} --wait=false`);
});

test('a claim that names no class gets a volume, which fsGroup owns and no user of the host can read', async () => {
  await lab.apply(namespace, claim('db'), claim('shared', { accessModes: ['ReadWriteMany'] }));
  const securityContext = { runAsUser: 1000, fsGroup: 2000 };
  expect(await runPod('db', 'echo orders > file; stat -c %g file', { securityContext })).toBe('2000');
  const { path } = await entryOnce('db', 'bound');
  const [asNobody, drain] = await Promise.all([
    worker.attempt(`setpriv --reuid=65534 --regid=65534 --clear-groups cat ${path}/file`),
    lab.node('server1').json<{ volumes: string[] }>('holdfast drain worker1 --dry-run --json'),
    expectEvent('shared', 'ReadWriteMany is not possible'),
  ]);
  expect(asNobody.stderr).toContain('Permission denied');
  expect(drain.volumes.join()).toContain(`${NAMESPACE}/db`);
});

test("a deleted claim's data is set aside, and a larger claim gets it back", async () => {
  await kubectl('delete persistentvolumeclaims db shared');
  const { name } = await entryOnce('db', 'set-aside');
  await lab.node('server1').run(`holdfast volumes recover ${name}`);
  await lab.apply(claim('db', { resources: { requests: { storage: '1Gi' } } }));
  expect(await runPod('db', 'cat file')).toBe('orders');
});
