import { expect, it } from 'vitest';
import { eventually, useLab } from '../support/scenario.ts';
import { budget, machineConfig, pool, webDeployment } from '../support/updates/manifests.ts';
import { Operator } from '../support/updates/operator.ts';

const SERVERS = ['server1', 'server2', 'server3'];
const NODES = [...SERVERS, 'worker1', 'worker2'];
const lab = useLab({ servers: 3, workers: 2 });
const operator = new Operator(lab);

/** Asks the Service three times a second, from its first answer in each boot until the shutdown. */
function clientUnit(address: string): string {
  const ask = `curl --silent --max-time 3 ${address}`;
  const script = `until ${ask}; do sleep 1; done; while sleep 0.3; do ${ask} || date "+%H lost one at %%T, with curl exit $$?"; done`;
  const service = [`ExecStart=sh -c '${script}'`, 'StandardOutput=append:/var/answers', 'KillMode=mixed'];
  return ['[Unit]', 'After=holdfast.service', '[Service]', ...service, '[Install]', 'WantedBy=multi-user.target'].join(
    '\n',
  );
}

it('reboots three servers and two workers in turn, while a Service with a budget keeps answering', async () => {
  const ports = [{ port: 80, targetPort: 8080 }];
  const service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'web' },
    spec: { selector: { app: 'web' }, ports },
  };
  await lab.apply(webDeployment('web', 2, 4), service, budget('web', { minAvailable: 1 }));
  await lab.kubectl('rollout status deployment/web --timeout=60s');
  const address = await lab.kubectl('get service web --output=jsonpath={.spec.clusterIP}');
  // Every server asks, so that some client is always up.
  for (const name of SERVERS) {
    const node = lab.node(name);
    await eventually(() => node.run(`curl --silent --fail --max-time 1 ${address}`));
    await node.write('/etc/systemd/system/client.service', clientUnit(address));
    await node.run('systemctl enable --now client');
  }

  const config = machineConfig('50-everywhere', 'all', { files: [{ path: '/etc/app.conf', contents: 'new' }] });
  await operator.apply([
    pool('master', { minHealthy: '0s', maxUnavailable: 3 }),
    pool('worker', { minHealthy: '0s' }),
    config,
  ]);
  await eventually(async () => expect(await operator.boots(...NODES)).toEqual([2, 2, 2, 2, 2]), {
    timeout: 300_000,
    interval: 1000,
  });
  await eventually(() => operator.settle(), { timeout: 60_000 });

  expect(await operator.cordoned()).toEqual([]);
  const answers: string[] = [];
  const turns: { began: number; done: number }[] = [];
  for (const name of NODES) {
    expect(await lab.node(name).run('cat /etc/app.conf')).toBe('new');
  }
  for (const name of SERVERS) {
    answers.push(...(await lab.node(name).run('cat /var/answers')).split('\n'));
  }
  for (const name of NODES) {
    const events = (await lab.node(name).run('cat /var/lib/holdfast/events/current.jsonl'))
      .split('\n')
      .map((line) => JSON.parse(line));
    const time = (action: string): number =>
      Date.parse(events.find((event) => event.component === 'updates' && event.action === action).time);
    turns.push({ began: time('began'), done: time('done') });
  }
  expect(answers.length).toBeGreaterThan(100);
  expect(answers.filter((answer) => answer !== 'ok')).toEqual([]);
  // maxUnavailable would let all three servers go at once. The quorum does not, and the pools take turns.
  turns.sort((first, second) => first.began - second.began);
  expect(turns.slice(1).every(({ began }, index) => began >= (turns[index]?.done ?? 0))).toBe(true);
});
