import { expect, it } from 'vitest';
import { eventually, useLab } from '../support/scenario.ts';
import { budget, machineConfig, podsOn, pool } from '../support/updates/manifests.ts';
import { Operator } from '../support/updates/operator.ts';

const lab = useLab({ servers: 1, workers: 2 });
const operator = new Operator(lab);
const [server, worker1, worker2] = [lab.node('server1'), lab.node('worker1'), lab.node('worker2')];
const WAIT = '--wait --timeout 60s';
const QUICK = pool('worker', { minHealthy: '0s' });
const POLL = { timeout: 60_000, interval: 1000 };

const file = (name: string, contents: string, role = 'worker'): object =>
  machineConfig(name, role, { files: [{ path: `/etc/app/${name}`, contents }], disruption: [{ path: '/etc/app' }] });
const onBoth = (script: string): Promise<string[]> => Promise.all([worker1.run(script), worker2.run(script)]);

/** The cluster refuses this, until its policy is out of the way. */
async function deleteDefinitions(...kinds: string[]): Promise<void> {
  const names = kinds.map((kind) => `${kind}.holdfast.dev`).join(' ');
  await eventually(async () => {
    await lab.kubectl('delete validatingadmissionpolicybinding holdfast-foundations --ignore-not-found');
    await lab.kubectl(`delete crd ${names} --wait=false`);
  });
}

it('keeps every host file when the CRDs are deleted, and goes on when the configs are back', async () => {
  await operator.apply([QUICK, file('a', 'one'), file('b', 'two')], WAIT);
  await deleteDefinitions('machineconfigs', 'machineconfigpools', 'machineconfignodes', 'renderedmachineconfigs');
  await eventually(async () => expect((await operator.pool('worker'))?.state).toBe('Held'), POLL);
  expect(await operator.holdfast('rollout status')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/worker1 is Held: it keeps \/etc\/app\/a, \/etc\/app\/b.*--discard/s),
  });
  for (const node of [server, worker1]) {
    const held = { code: 1, stdout: expect.stringContaining('/etc/app/a') };
    await eventually(async () => expect(await node.attempt('holdfast status')).toMatchObject(held));
  }
  await eventually(async () => expect(await server.run('holdfast events')).toMatch(/made the CRDs .* again/));

  expect((await operator.attemptApply([QUICK, file('a', 'three')], WAIT)).stderr).toContain('it keeps /etc/app/b');
  expect(await onBoth('cat /etc/app/*')).toEqual(['onetwo', 'onetwo']);
  await operator.apply([file('b', 'two')], WAIT);
  await lab.kubectl('delete machineconfig b');
  await operator.settle();
  expect(await onBoth('cat /etc/app/*')).toEqual(['three', 'three']);
});

it("tells the loss of the MachineConfigs' CRD alone from their deletion, and discards only when told", async () => {
  await operator.apply([QUICK, file('a', 'three')], WAIT);
  await deleteDefinitions('machineconfigs');
  await operator.waitsFor('worker', 'worker2', 'it keeps /etc/app/a');
  expect(await onBoth('cat /etc/app/a')).toEqual(['three', 'three']);
  expect(await operator.holdfast(`rollout resume worker --discard ${WAIT}`)).toMatchObject({ code: 0 });
  expect(await onBoth('ls /etc/app || true')).toEqual(['', '']);
  await eventually(() => server.run('holdfast status'));
});

it("keeps a pool's files on a node that loses its labels or its pool", async ({ onTestFinished }) => {
  onTestFinished(() => lab.kubectl('label node worker1 node-role.kubernetes.io/edge-').then(() => operator.settle()));
  const nodeSelector = { matchLabels: { 'node-role.kubernetes.io/edge': '' } };
  const edge = pool('edge', { nodeSelector, minHealthy: '0s' });
  await lab.kubectl('label node worker1 node-role.kubernetes.io/edge=');
  await operator.apply([edge, file('e', 'edge', 'edge')], WAIT);
  await lab.kubectl('label node worker1 node-role.kubernetes.io/edge- node-role.kubernetes.io/worker-');
  await operator.apply([file('e', 'still', 'edge')], WAIT);
  expect(await worker1.run('cat /etc/app/e')).toBe('still');

  await lab.kubectl('label --overwrite node worker1 node-role.kubernetes.io/edge= node-role.kubernetes.io/worker=');
  await lab.kubectl('delete machineconfigpool edge');
  await operator.waitsFor('worker', 'worker1', 'it keeps /etc/app/e');
  await operator.apply([edge], WAIT);
  await lab.kubectl('label node worker1 node-role.kubernetes.io/edge-');
  await eventually(async () => expect(await worker1.run('ls /etc/app/e || true')).toBe(''));
});

it('holds a node for its local fix, sets a hand fix aside, and keeps an undo through an upgrade', async () => {
  await operator.apply([QUICK, file('a', 'good')], WAIT);
  await worker1.run('holdfast apply -f - --local', { input: JSON.stringify(file('fix', 'local')) });
  await worker2.run('echo DB_PW=hunter2 > /etc/app/a');
  await eventually(async () => expect(await worker2.run('holdfast status')).toContain('/etc/app/a has other content'));
  expect((await worker2.run('holdfast events --json')) + (await lab.kubectl('get mcn -o json'))).not.toContain('DB_PW');

  expect(await operator.attemptApply([file('a', 'bad')], WAIT)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('worker1 is Held: it keeps its local fix of /etc/app/fix'),
  });
  expect(await onBoth('cat /etc/app/*')).toEqual(['goodlocal', 'bad']);
  expect(await worker2.run('cat /var/lib/holdfast/set-aside/host-files/etc/app/a.*')).toBe('DB_PW=hunter2');

  expect(await operator.holdfast(`rollout undo worker ${WAIT}`)).toMatchObject({ code: 0 });
  const before = (await operator.pool('worker'))?.target;
  const holdfast = await server.run('basename "$(readlink /var/lib/holdfast/releases/current)"');
  await lab.kubectl([
    'patch',
    'mcp/worker',
    '--type=merge',
    '-p',
    JSON.stringify({ spec: { versions: { holdfast } } }),
  ]);
  await operator.settle();
  expect((await operator.pool('worker'))?.target).not.toBe(before);
  expect(await onBoth('cat /etc/app/*')).toEqual(['goodlocal', 'good']);
  await worker1.run('holdfast rollout undo --local');
});

it('cordons first, waits for dpkg and for a bare pod, and passes over a pod that comes back', async () => {
  await lab.apply(...podsOn('worker1'), budget('locked', { minAvailable: 1 }));
  await lab.kubectl('wait --for=condition=Ready pod/bare --timeout=40s');
  await lab.kubectl('wait --for=condition=Available deployment --all --timeout=40s');
  await worker1.run('mkdir -p /var/lib/dpkg; systemd-run --unit=apt flock /var/lib/dpkg/lock-frontend sleep 999');
  const rebooting = machineConfig('r', 'worker', { files: [{ path: '/etc/no-rule' }] });
  expect(await operator.apply([rebooting], '--dry-run')).toMatch(
    /default\/bare has no.*default\/tolerant-\S+ is evicted/s,
  );
  await operator.apply([rebooting]);

  await operator.waitsFor('worker', 'worker1', 'holds /var/lib/dpkg/lock-frontend');
  expect(await operator.cordoned()).toEqual([]);
  await worker1.run('systemctl stop apt');
  await operator.waitsFor('worker', 'worker1', 'pod default/bare has no controller');
  await lab.kubectl('delete pod/bare --now');
  // Longhorn lifts its budget once the node is cordoned and the other pods have gone.
  await operator.waitsFor('worker', 'worker1', 'budget default/locked');
  expect(await operator.cordoned()).toEqual(['worker1']);
  await lab.kubectl('delete pdb/locked');
  await operator.settle();
  expect(await operator.boots('worker1', 'worker2')).toEqual([2, 2]);
});

it('passes over a node that is down and names it, and updates it when it is back', async () => {
  await lab.poweroff('worker1');
  expect(await operator.apply([file('a', 'later')], WAIT)).toContain('down, and updated on return: worker1');
  expect(await worker2.run('cat /etc/app/a')).toBe('later');
  expect((await operator.holdfast('rollout status')).stdout).toMatch(/worker1 +Down/);
  await lab.poweron('worker1');
  await eventually(async () => expect(await worker1.run('cat /etc/app/a')).toBe('later'), POLL);
});
