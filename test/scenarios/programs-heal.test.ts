import { beforeAll, expect, test } from 'vitest';
import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import { eventsOf, freeze, healthOf, type Pids, programOf, untilHealthy } from '../support/faults.ts';
import { eventually, tell, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ servers: 1 });
const node = lab.node('server1');
const CONFIG = '/etc/holdfast/config.yaml';
const DAEMON_PID = 'systemctl show --property=MainPID --value holdfast';
let pids: Pids;

async function lastEvent(component: string, action: string): Promise<string> {
  const event = (await eventsOf(node, '--component', component)).findLast((each) => each.action === action);
  if (!event) {
    throw new Error(`${component} has no event "${action}"`);
  }
  return [event.message, ...(event.evidence ?? []), event.requestedBy].join('\n');
}

/** Waits for these programs to be replaced, and checks that no other was. */
async function expectRestartOf(names: (keyof Pids)[], timeout?: number): Promise<void> {
  const before = pids;
  pids = await untilHealthy(node, Object.fromEntries(names.map((name) => [name, before[name]])), timeout);
  expect(pids).toEqual({ ...before, ...Object.fromEntries(names.map((name) => [name, pids[name]])) });
}

beforeAll(async () => {
  pids = await untilHealthy(node);
  await eventually(() => lab.apply(busyboxPod('bystander', 'exec sleep 9999')));
  await lab.kubectl('wait --for=condition=Ready pod/bystander --timeout=60s');
});

test('10,000 SIGURGs and the other idle signals leave no restart and no event', async () => {
  const before = await eventsOf(node);
  const daemon = await node.run(DAEMON_PID);
  await node.run(`
    for i in $(seq 10000); do kill -URG ${daemon} ${Object.values(pids).join(' ')}; done
    for signal in PIPE WINCH USR1 USR2; do kill -$signal ${daemon}; done
  `);
  await expectRestartOf([]);
  expect(await node.run(DAEMON_PID)).toBe(daemon);
  expect(await node.run('ss -Hltn sport = :9229')).toBe('');
  expect(await eventsOf(node)).toEqual(before);
});

test('a killed program is restarted, and the timeline tells a signal from the OOM killer', async () => {
  await node.run(`kill -KILL ${pids['kube-proxy']}`);
  await expectRestartOf(['kube-proxy']);
  await eventually(async () =>
    expect(await lastEvent('kube-proxy', 'exited')).toMatch(/killed by SIGKILL.*holdfast did not cause this/),
  );
  await node.write(
    '/run/systemd/system/holdfast-kube-proxy.service.d/test.conf',
    '[Service]\nMemoryMax=4M\nMemorySwapMax=0\n',
  );
  await node.run(`systemctl daemon-reload; kill -KILL ${pids['kube-proxy']}`);
  await eventually(async () => expect(await lastEvent('kube-proxy', 'exited')).toContain('out-of-memory killer'));
  await node.run('rm -r /run/systemd/system/holdfast-kube-proxy.service.d; systemctl daemon-reload');
  await expectRestartOf(['kube-proxy']);
});

test('events and logs can be followed, and leave no process behind when interrupted', async () => {
  const follow = (unit: string, command: string) =>
    node.run(`systemd-run --quiet --unit=${unit} -p StandardOutput=file:/run/${unit} -p KillMode=process \\
      holdfast ${command} --follow --json --lines 1`);
  const linesOf = async (unit: string) =>
    (await node.run(`cat /run/${unit}`)).split('\n').map((line) => JSON.parse(line));
  await follow('events', 'events --component kube-proxy');
  await follow('logs', 'logs kube-proxy');
  await eventually(() => Promise.all([linesOf('events'), linesOf('logs')]));
  await node.run(`kill -KILL ${pids['kube-proxy']}`);
  await expectRestartOf(['kube-proxy']);
  await eventually(async () => {
    expect((await linesOf('events')).slice(1)).toContainEqual(expect.objectContaining({ action: 'exited' }));
    expect(await linesOf('logs')).toContainEqual(expect.objectContaining({ _PID: String(pids['kube-proxy']) }));
  });
  await node.run('systemctl stop events logs');
  await eventually(() => node.run('! pgrep --exact journalctl'));
});

test('stopped programs are killed and restarted, and their stacks are saved', async () => {
  await node.run(`kill -STOP ${pids.kubelet} ${pids.containerd}`);
  await expectRestartOf(['kubelet', 'containerd']);
  const event = await lastEvent('kubelet', 'restarted');
  expect(event).toMatch(/hung: it is stopped by a signal/);
  await eventually(() => node.run(['grep', '-q', '^goroutine ', /dump: (\S+)/.exec(event)?.[1] ?? '']));
  const actions = (await eventsOf(node, '--component', 'containerd')).map(({ action }) => action);
  expect(actions).toContain('restarted');
  expect(actions).not.toContain('exited');
});

test('a program that runs but does not answer is restarted', async () => {
  await node.run(`nft 'table ip deaf { chain in { type filter hook input priority 0; tcp dport 10259 drop; }; }'`);
  // Under pressure on the host it is rightly given a minute.
  await eventually(async () => expect(await lastEvent('kube-scheduler', 'restarted')).toMatch(/has not answered/), {
    timeout: 120_000,
    interval: 1000,
  });
  await node.run('nft delete table ip deaf');
  await expectRestartOf(['kube-scheduler']);
});

test('maintenance holds a remedy back, and the API server is not blamed for a frozen etcd', async () => {
  await node.run(`holdfast maintenance on --reason 'looking at etcd'; ${freeze(pids.etcd)}; kill -CONT ${pids.etcd}`);
  await eventually(async () => {
    expect(await programOf(node, 'etcd')).toMatchObject({ phase: 'hung', pid: pids.etcd });
    expect((await programOf(node, 'kube-apiserver')).phase).toBe('unready');
  });
  expect((await node.attempt('holdfast status')).stdout).toMatch(/looking at etcd.*frozen by its cgroup/s);
  await node.run('holdfast maintenance off');
  const before = pids;
  pids = await untilHealthy(node, { etcd: before.etcd });
  expect(pids['kube-apiserver']).toBe(before['kube-apiserver']);
  expect(await lastEvent('etcd', 'restarted')).toMatch(/frozen by its cgroup/);
});

test('a bad config changes nothing, and a bad flag is rolled back at the cost of its own program alone', async () => {
  await node.write(CONFIG, 'programs: [unclosed');
  await node.run(`kill -HUP $(${DAEMON_PID})`);
  await eventually(async () => expect((await node.attempt('holdfast status')).stdout).toContain('config.yaml:1:'));
  await node.write(CONFIG, `programs: {kube-proxy: {extraArgs: {master: '100% "$HOME"'}}}`);
  await node.run('systemctl reload holdfast');
  await eventually(async () =>
    expect((await node.attempt('holdfast status')).stdout).toMatch(/rolled back.*extraArgs.master/),
  );
  expect(await lastEvent('kube-proxy', 'exited')).toMatch(/exited with code 1.*holdfast (was trying|put in force)/);
  expect(await node.run('holdfast logs kube-proxy --since 1m')).toContain('$HOME');
  const firstOf = (options: string): Promise<string> => node.run(`holdfast logs etcd ${options} | sed -n 1p`);
  const newest = await firstOf('--since 1h -n 1');
  expect(newest).toMatch(/^\d{4}-\d\d-\d\dT/);
  expect(newest).not.toBe(await firstOf('--since 1h'));
  await node.run(`rm ${CONFIG}; systemctl reload holdfast`);
  await expectRestartOf(['kube-proxy']);
});

test('killing or freezing the daemon restarts nothing else, and status works without it', async () => {
  // The watchdog's period is shortened to keep the test short.
  await node.write('/run/systemd/system/holdfast.service.d/test.conf', '[Service]\nWatchdogSec=5\n');
  await node.run(`systemctl daemon-reload; kill -KILL $(${DAEMON_PID})`);
  await eventually(async () => expect(await lastEvent('daemon', 'exited')).toContain('SIGKILL'));
  await expectRestartOf([]);
  await node.run(`kill -STOP $(${DAEMON_PID})`);
  await eventually(async () => expect(await lastEvent('daemon', 'exited')).toContain("systemd's watchdog"));
  await node.run(
    'rm /run/systemd/system/holdfast.service.d/test.conf; systemctl daemon-reload; systemctl stop holdfast',
  );
  const down = await node.attempt('holdfast status');
  expect(down.code).toBe(1);
  expect(down.stdout).toMatch(/daemon is not running.*kubelet +running/s);
  await node.run('systemctl start holdfast');
  await expectRestartOf([]);
  expect((await healthOf(node)).maintenance).toBeUndefined();
});

test('the pod lived through it all, and the timeline names who evicted it', async () => {
  expect((await lab.get<Pod>('pod/bystander')).status?.containerStatuses?.[0]?.restartCount).toBe(0);
  const input = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'bystander' } });
  const path = '/api/v1/namespaces/default/pods/bystander/eviction';
  await lab.kubectl(`create --raw ${path} --filename=- --as=night-shift --as-group=system:masters`, { input });
  await eventually(async () =>
    expect(await lastEvent('pods', 'evicted')).toMatch(/default\/bystander was evicted.*kubectl.*as night-shift/s),
  );
  await eventually(async () => expect(await lab.kubectl('get pods --output=name')).toBe(''));
});

tell('lost exits are found', () => import('./lost-exits-are-found.story.ts'));
