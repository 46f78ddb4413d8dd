import { expect, test } from 'vitest';
import {
  configMap,
  expectCanaries,
  expectReadyNodes,
  expectRetired,
  plantCanaries,
  valueOfConfigMap,
} from '../support/canary.ts';
import { expectClockDiagnosed, killWhen, REBUILD_MOMENTS, STATE } from '../support/lifecycle.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod, webService } from '../support/workload.ts';

const hook = ['sh', '-c', 'cp "$0" /var/tmp/copied-by-hook'];
const lab = useLab({
  servers: 1,
  workers: 3,
  blank: 2,
  config: { backup: { every: '5s', keep: 1, hook, unencrypted: true } },
});
const [server, spare, latecomer] = [lab.node('server1'), lab.node('blank1'), lab.node('blank2')];
const RESTORE = 'holdfast restore /root/backup --yes';

const SHORT_LIVES = '/etc/holdfast/config.d/short-lives.yaml';

interface Expiries {
  readonly certificates: readonly { readonly kind: string; readonly expires: string }[];
}

const sleeper = lab.node('worker3');
let sleeperExpiresAt = 0;

test('a worker with leaves of a minute is switched off', async () => {
  await plantCanaries(lab);
  await lab.apply(...webService('web', { nodeName: 'worker1' }));
  await server.write(SHORT_LIVES, 'certificates: {lifetime: 1m}');
  await server.run('systemctl restart holdfast');
  const { certificates } = await eventually(() => sleeper.json<Expiries>('holdfast certs renew --json'));
  await lab.poweroff('worker3');
  await server.run(`rm ${SHORT_LIVES}; systemctl restart holdfast`);
  const leaves = certificates.filter(({ kind }) => kind === 'leaf');
  sleeperExpiresAt = Math.max(...leaves.map(({ expires }) => Date.parse(expires)));
  expect(sleeperExpiresAt).toBeLessThan(Date.now() + 61_000);
});

test('a worker whose clock is far ahead says so, and gets no certificate', async () => {
  await expectClockDiagnosed(lab.node('worker1'), '+800d', /clock is \S+ ahead of the servers'/);
});

test('a lone server whose clock is behind its own leaves says so, and signs none', async () => {
  await expectClockDiagnosed(server, '-30d', /clock is behind the day its certificates were signed/);
});

test('scheduled backups go to the hook, and old ones are removed', async () => {
  await eventually(async () => {
    expect((await server.run('holdfast events')).match(/Wrote the scheduled backup/g)?.length).toBeGreaterThan(1);
    expect((await server.json<{ backups: unknown[] }>('holdfast backup list --json')).backups).toHaveLength(1);
    expect(await server.run('holdfast backup verify - < /var/tmp/copied-by-hook')).toContain('is whole');
  });
  await server.run('sed -i "s/keep: 1/keep: 0/" /etc/holdfast/config.yaml; systemctl reload holdfast');
});

test('a restore on a blank host survives a power cut, and its daemon finishes it after a kill', async () => {
  await spare.write(
    '/root/backup',
    Buffer.from(await server.run('set -o pipefail; holdfast backup --output - | base64'), 'base64'),
  );
  await lab.apply(configMap('after-the-backup'));
  await latecomer.run(['holdfast', 'join', await server.run('holdfast token create')]);
  await lab.poweroff('worker2');
  await server.run('holdfast node remove worker2 --yes --force');
  await eventually(() => lab.node('worker1').run(`test -e ${STATE}/revocations.json`));
  await lab.poweroff('server1');

  await spare.run(killWhen(RESTORE, REBUILD_MOMENTS.planned));
  await spare.run(['systemd-run', ...RESTORE.split(' ')]);
  await spare.run(['timeout', '15', 'sh', '-c', `until ${REBUILD_MOMENTS.unpacking}; do sleep 0.02; done`]);
  await lab.poweroff('blank1');
  await lab.poweron('blank1');
  await spare.run(killWhen(RESTORE, REBUILD_MOMENTS.launched));
  await eventually(async () => expect(await spare.run('holdfast events')).toContain('Started epoch'), {
    timeout: 70_000,
    interval: 2000,
  });
  await eventually(async () => expect(await spare.run(`ls ${STATE}/journal`)).not.toContain('rebuild'));

  lab.kubectlNode = 'blank1';
  await expectCanaries(lab);
  expect(await valueOfConfigMap(lab, 'after-the-backup')).toBe('');
  await lab.apply(busyboxPod('client', 'sleep 600', { nodeName: 'worker1' }));
  const fetched = (): Promise<string> => lab.kubectl('exec client -- timeout 2 wget -qO- http://web');
  expect(await eventually(fetched, { timeout: 45_000 })).toBe('hello from web');
});

test('a worker whose leaves expired while it was off finds the new server', async () => {
  await eventually(async () => expect(Date.now()).toBeGreaterThan(sleeperExpiresAt), { timeout: 61_000 });
  await lab.poweron('worker3');
  await lab.apply(busyboxPod('woken', 'exec sleep 600', { nodeName: 'worker3' }));
  const patience = { timeout: 75_000, interval: 1000 };
  expect(await eventually(() => lab.kubectl('exec woken -- echo works'), patience)).toBe('works');
});

test('a worker that joined after the backup stops, and one removed after it stays removed', async () => {
  await expectRetired(latecomer, 'this node joined after the backup');
  await expectReadyNodes(lab, ['blank1', 'worker1', 'worker3']);
});

test('a further server joins the restored cluster', async () => {
  await latecomer.run(
    'cp -r /etc/holdfast /root/config; holdfast reset --local --yes; cp -rT /root/config /etc/holdfast',
  );
  await latecomer.run(['holdfast', 'join', await spare.run('holdfast token create --role server')]);
  lab.kubectlNode = 'blank2';
  await expectCanaries(lab);
  await expectReadyNodes(lab, ['blank1', 'blank2', 'worker1', 'worker3']);
});
