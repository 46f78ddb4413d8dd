import { dirname } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { eventually, useLab } from '../support/scenario.ts';
import {
  claim,
  entriesOf,
  entryOnce,
  expectEvent,
  kubectl,
  NAMESPACE,
  namespace,
  outputOf,
  runPod,
  startPod,
} from '../support/volumes.ts';

const lab = useLab({ servers: 1, workers: 1 });
const [server, worker] = [lab.node('server1'), lab.node('worker1')];

beforeAll(() => lab.apply(namespace));

async function setStorage(node: typeof server, storage: object): Promise<void> {
  await node.write('/etc/holdfast/config.d/storage.yaml', JSON.stringify({ storage }));
  await node.run('holdfast config reload');
}

function storageClass(name: string, provisioner: string, more: object): object {
  const volumeBindingMode = 'WaitForFirstConsumer';
  return {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name },
    provisioner,
    volumeBindingMode,
    ...more,
  };
}

async function fill(name: string, spec: object = {}, script = `echo ${name} > file`): Promise<string> {
  await lab.apply(claim(name, spec));
  await runPod(name, script);
  return (await entryOnce(name, 'bound')).path;
}

const gone = (name: string): Promise<void> => eventually(async () => expect(await entriesOf(name)).toEqual([]));

test('data outlives a power cut, and a claim that is deleted meanwhile is set aside afterwards', async () => {
  await Promise.all([fill('db'), fill('old')]);
  await lab.poweroff('worker1');
  await kubectl('delete persistentvolumeclaim old');
  await entryOnce('old', 'unreachable');
  await lab.poweron('worker1');
  expect(await runPod('db', 'cat file')).toBe('db');
  await entryOnce('old', 'set-aside');
});

test('a volume that points at the data of another harms nothing, and retained data goes to a new claim', async () => {
  await lab.apply(storageClass('keep', 'holdfast.dev/local', { reclaimPolicy: 'Retain' }));
  const path = await fill('kept', { storageClassName: 'keep' });
  const { name } = await entryOnce('kept', 'bound');
  const real = await lab.get<{ metadata: object; spec: object }>(`persistentvolume ${name}`);
  await kubectl('delete persistentvolumeclaim kept');
  await entryOnce('kept', 'kept');
  await lab.kubectl(`delete persistentvolume ${name}`);
  await lab.apply({
    ...real,
    metadata: { ...real.metadata, name: 'forged', uid: undefined, resourceVersion: undefined },
    spec: { ...real.spec, persistentVolumeReclaimPolicy: 'Delete' },
  });
  await eventually(async () => expect(await lab.kubectl('get persistentvolumes')).not.toContain('forged'));
  expect(await entryOnce('kept', 'kept')).toMatchObject({ path });
  await lab.apply(claim('heir'));
  await server.run(`holdfast volumes recover ${name} --claim ${NAMESPACE}/heir`);
  expect(await runPod('heir', 'cat file')).toBe('kept');
});

test('an ephemeral volume serves a pod that names its node, and goes when its time is up', async () => {
  await setStorage(server, { keepDeletedFor: '1s' });
  const { spec } = claim('') as { spec: object };
  const volumes = [{ name: 'data', ephemeral: { volumeClaimTemplate: { spec } } }];
  expect(await runPod('job', 'touch file; ls', { volumes, nodeName: 'worker1' })).toBe('file');
  await gone('job-data');
  expect(await worker.run('holdfast events')).toContain('its time was up');
  await setStorage(server, {});
});

test('a disk that is not mounted yields no volume, old or new', async () => {
  const mount = 'mount --bind /var/disk /mnt/data';
  await worker.run(`mkdir -p /var/disk /mnt/data; ${mount}`);
  await setStorage(worker, { path: '/mnt/data/volumes' });
  await fill('first');
  await worker.run('umount /mnt/data');
  await lab.apply(claim('second'));
  await Promise.all([startPod('first', 'cat file'), startPod('second', 'echo made')]);
  await Promise.all([expectEvent('first', 'FailedMount'), expectEvent('second', 'is not mounted on /mnt/data')]);
  expect(await worker.attempt('holdfast status')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('not mounted'),
  });
  expect(await worker.run('ls -A /mnt/data')).toBe('');
  await worker.run(mount);
  expect(await Promise.all([outputOf('first'), outputOf('second')])).toEqual(['first', 'made']);
});

test('data that is set aside stays on a disk that is nearly full, and status says how to free it', async () => {
  await worker.run('mkdir -p /mnt/small; mount -t tmpfs -o size=20m small /mnt/small');
  await setStorage(worker, { path: '/mnt/small' });
  await fill('large', {}, 'head -c 10000000 /dev/zero > file');
  await kubectl('delete persistentvolumeclaim large');
  await entryOnce('large', 'set-aside');
  await worker.run('head -c 10500000 /dev/zero > /mnt/small/filler');
  const remove = await eventually(async () => {
    // A reload spares the wait for the next sweep.
    await worker.run('holdfast config reload');
    const { stdout } = await worker.attempt('holdfast status --json');
    const [command = ''] = /rm -r --one-file-system '\/mnt\/small\/[^']+_large'/.exec(stdout) ?? [];
    expect(command).not.toBe('');
    return command;
  });
  await entryOnce('large', 'set-aside');
  await worker.run(remove);
  await gone('large');
  await entryOnce('old', 'set-aside');
  await setStorage(worker, {});
});

test('a bound claim whose data is set aside, as after a restore, gets it back', async () => {
  const folder = dirname((await entryOnce('db', 'bound')).path);
  await worker.run(['mv', folder, folder.replace('/pvc-', '/deleted/until-29990101T000000Z_pvc-')]);
  await server.run('systemctl restart holdfast');
  await entryOnce('db', 'bound');
});

test('the class steps aside for another default, comes back, and goes when it is turned off', async () => {
  const expectClasses = (text: string): Promise<void> =>
    eventually(async () => {
      // A reload spares the wait for the leader's next look.
      await server.run('holdfast config reload');
      expect(await lab.kubectl('get storageclasses')).toContain(text);
    });
  const annotations = { 'storageclass.kubernetes.io/is-default-class': 'true' };
  await lab.apply(storageClass('other', 'example.org/other', { metadata: { name: 'other', annotations } }));
  await expectClasses('local-path  ');
  await eventually(async () => expect(await server.run('holdfast status')).toContain('other is the default class'));
  await lab.kubectl('delete storageclass other');
  await expectClasses('local-path (default)');
  await setStorage(server, { enabled: false });
  await eventually(async () => expect(await lab.kubectl('get storageclasses')).not.toContain('local-path'));
  await setStorage(server, {});
  await expectClasses('local-path (default)');
});

test('node remove and reset name the volumes and keep them, and the host serves them again once it has joined', async () => {
  const { path } = await entryOnce('db', 'bound');
  expect((await server.attempt('holdfast node remove worker1')).stderr).toContain(`${NAMESPACE}/db`);
  expect(await worker.run('holdfast reset --purge --yes')).toContain(`claim ${NAMESPACE}/db: ${path}`);
  await eventually(async () =>
    expect((await server.attempt('holdfast status')).stdout).toContain('has left the cluster'),
  );
  await worker.run('holdfast join --wait -', { input: await server.run('holdfast token create') });
  expect(await runPod('db', 'cat file')).toBe('db');
});
