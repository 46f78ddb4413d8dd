import { expect, it } from 'vitest';
import { eventually, useLab } from '../support/scenario.ts';
import { budget, machineConfig, pool, webDeployment } from '../support/updates/manifests.ts';
import { Operator } from '../support/updates/operator.ts';

const lab = useLab({ servers: 1, workers: 2 });
const operator = new Operator(lab);
const [worker1, worker2] = [lab.node('worker1'), lab.node('worker2')];
const boots = (): Promise<number[]> => operator.boots('worker1', 'worker2');
const WAIT = '--wait --timeout 70s';

async function disruptionLock(): Promise<unknown> {
  return JSON.parse((await operator.holdfast('status --json')).stdout).disruption;
}

const OPENSHIFT_MOTD = `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 50-motd
  labels: {machineconfiguration.openshift.io/role: worker}
spec:
  osImageURL: ""
  config:
    ignition: {version: 3.2.0}
    storage:
      files:
        - {path: /etc/motd, mode: 0644, contents: {source: "data:,managed%0A"}}
`;

it("applies OpenShift's manifest without disruption, repairs drift, and brings the original back", async () => {
  await worker1.write('/etc/motd', 'stock\n');
  await operator.apply([pool('worker', { drift: 'Repair', minHealthy: '0s' })]);
  const { code, stdout, stderr } = await operator.holdfast(`apply -f - ${WAIT}`, OPENSHIFT_MOTD);
  expect(code, stderr).toBe(0);
  expect(stdout).toContain('worker2: no disruption');
  expect(await worker2.run('cat /etc/motd')).toBe('managed');
  await eventually(async () =>
    expect(await lab.kubectl('get mcp worker --no-headers')).toMatch(
      /^worker +rendered-worker-\w+ +True +False +False +2 +2 +2/,
    ),
  );

  await worker1.write('/etc/motd', 'edited\n');
  await eventually(async () => expect(await worker1.run('cat /etc/motd')).toBe('managed'));
  await lab.kubectl('delete machineconfig 50-motd');
  await eventually(async () => expect(await worker1.run('cat /etc/motd')).toBe('stock'));
  expect(await boots()).toEqual([1, 1]);
});

it('waits for room on a full disk, and does not take it for a bad config', async () => {
  await worker1.run('mkdir /opt/small; mount -t tmpfs -o size=4k small /opt/small; echo full > /opt/small/filler');
  await operator.apply([
    machineConfig('55-small', 'worker', {
      files: [{ path: '/opt/small/file', contents: 'fits' }],
      disruption: [{ path: '/opt/small' }],
    }),
  ]);
  await operator.waitsFor('worker', 'worker1', 'room on the disk: cannot write /opt/small/file');
  await worker1.run('rm /opt/small/filler');
  await operator.settle();
  expect(await worker1.run('cat /opt/small/file')).toBe('fits');
  await lab.kubectl('delete machineconfig 55-small');
  await eventually(async () => expect(await worker1.run('ls /opt/small')).toBe(''));
  await operator.settle();
  expect(await boots()).toEqual([1, 1]);
});

it('refuses what a node could not take, and keeps a worker to its own record', async () => {
  const stranger = machineConfig('bad', 'worker', { files: [{ path: '/etc/a', user: 'stranger' }] });
  expect(await operator.attemptApply([stranger])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('spec.files[0].user: there is no user "stranger" on worker1'),
  });
  const servers = (await operator.pool('master'))?.target;
  const asWorker = 'kubectl auth can-i --as holdfast:node:worker1 --as-group holdfast:workers';
  const questions = [
    'patch machineconfignodes/worker1 --subresource status',
    'patch machineconfignodes/worker1',
    'patch machineconfignodes/worker2 --subresource status',
    `get renderedmachineconfigs/${servers}`,
    'list machineconfigs',
  ];
  const answers = await lab
    .node('server1')
    .run(questions.map((question) => `${asWorker} ${question} || true`).join('\n'));
  expect(answers.split('\n')).toEqual(['yes', 'no', 'no', 'no', 'no']);
});

it('carries on after SIGKILL in a drain that a budget holds up', async () => {
  await lab.kubectl('cordon worker2');
  await lab.apply(webDeployment('held', 1), budget('held', { maxUnavailable: 0 }));
  await lab.kubectl('rollout status deployment/held --timeout=40s');
  await lab.kubectl('label node worker1 node-role.kubernetes.io/edge=');
  const edge = pool('edge', {
    nodeSelector: { matchLabels: { 'node-role.kubernetes.io/edge': '' } },
    minHealthy: '0s',
  });
  const config = machineConfig('60-app', 'edge', {
    files: ['/etc/app.conf', '/etc/motd'].map((path) => ({ path, contents: 'new' })),
  });
  expect(await operator.apply([edge, config])).toContain('budget default/held can never allow');
  await operator.waitsFor('edge', 'worker1', 'can never allow');
  expect(await operator.cordoned()).toEqual(['worker1', 'worker2']);
  await eventually(async () =>
    expect(await disruptionLock()).toMatchObject({ holder: { purpose: 'roll-out', nodes: ['worker1'] } }),
  );

  // With a second replica that has nowhere to run, the budget only says "not yet".
  await lab.kubectl('taint node worker1 full=yes:NoSchedule');
  await lab.kubectl('scale deployment/held --replicas=2');
  await lab.kubectl(['patch', 'pdb/held', '--type=merge', '-p', '{"spec":{"maxUnavailable":null,"minAvailable":1}}']);
  await operator.waitsFor('edge', 'worker1', 'does not yet allow');
  const request = (): Promise<string> => lab.kubectl('get mcn worker1 --output=jsonpath={.status.drainRequest}');
  const first = await request();
  await worker1.run('systemctl kill --signal=KILL holdfast');
  await eventually(async () => expect([first, '']).not.toContain(await request()));
  expect([await boots(), await worker1.run('ls /etc/app.conf || true')]).toEqual([[1, 1], '']);

  await lab.kubectl('delete pdb/held deployment/held --wait=false');
  await operator.settle();
  expect([await boots(), await worker1.run('cat /etc/app.conf')]).toEqual([[2, 1], 'new']);
  expect(await operator.cordoned()).toEqual(['worker2']);
  await lab.kubectl('uncordon worker2');
  await eventually(async () => expect(await disruptionLock()).toEqual({}));
});

it('rolls back a config that breaks the kubelet, and halts after that one node', async () => {
  const dropins = [{ name: '50-broken.conf', contents: '[Service]\nEnvironment=GOMEMLIMIT=plenty\n' }];
  const broken = machineConfig('70-kubelet', 'worker', { units: [{ name: 'holdfast-kubelet.service', dropins }] });
  const machineConfigSelector = {
    matchExpressions: [{ key: 'holdfast.dev/role', operator: 'In' as const, values: ['worker', 'edge'] }],
  };
  expect((await operator.holdfast('rollout pause worker')).code).toBe(0);
  expect(await lab.kubectl('get mcp worker --output=jsonpath={.spec.paused}')).toBe('true');
  await operator.apply([
    pool('worker', {
      paused: true,
      machineConfigSelector,
      healthTimeout: '5s',
      maxUnavailable: 2,
      firstMinHealthy: '2s',
    }),
    broken,
  ]);
  await lab.kubectl('delete machineconfigpool edge');
  await operator.waitsFor('worker', 'worker1', 'the pool to be resumed');
  const { code, stderr } = await operator.holdfast(`rollout resume worker ${WAIT}`);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/pool worker is halted: worker1 rolled back .*kubelet/)]);
  expect(stderr).toContain('malformed GOMEMLIMIT');
  expect(
    await worker1.run('systemctl is-active holdfast-kubelet; ls /etc/systemd/system/*.d/50-broken.conf || true'),
  ).toBe('active');
  expect((await operator.pool('worker'))?.nodes[1]?.waitingFor).toBe('the halt at worker1 to be lifted');
  expect(await boots()).toEqual([2, 1]);
});

it("rolls back a config that cuts the node's network, with no API to help", async () => {
  const contents = '[Service]\nType=oneshot\nExecStart=ip link set eth0 down\n[Install]\nWantedBy=multi-user.target\n';
  const cut = machineConfig('70-kubelet', 'worker', { units: [{ name: 'cut.service', contents, enabled: true }] });
  const { code, stderr } = await operator.attemptApply([cut], '--wait --timeout 90s');
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/pool worker is halted: worker1 rolled back .*no other node answers/),
  ]);
  expect(await boots()).toEqual([4, 1]);
  expect(await worker1.run('ls /etc/systemd/system/{,*/}cut.service || true')).toBe('');
  await eventually(async () => expect(await operator.cordoned()).toEqual([]));
});

it('has a reset take away what a config added, and bring back what it replaced', async () => {
  const files = 'cat /etc/motd; ls /etc/app.conf /etc/systemd/system/holdfast* 2>/dev/null || true';
  expect(await worker1.run(files)).toMatch(/^new.*app\.conf/s);
  await worker1.run('holdfast reset --yes');
  expect(await worker1.run(files)).toBe('stock');
});
