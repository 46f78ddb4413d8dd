import { afterAll, expect, test } from 'vitest';
import type { Node } from '../../src/base/clients/kubernetes-types.ts';
import { taintText } from '../../src/features/nodes/configured-marks.ts';
import { DROP_IN } from '../support/config.ts';
import { untilHealthy } from '../support/faults.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, lab } from '../support/scenario.ts';

const [server, worker] = [lab.node('server2'), lab.node('worker1')];
const SOON = { timeout: 15_000 };

async function reload(node: TestNode, text: string): Promise<void> {
  await node.write(DROP_IN, text);
  await node.run('holdfast config reload');
}

function untilTaints({ name }: TestNode, wanted: string[]): Promise<void> {
  return eventually(async () => {
    const taints = ((await lab.get<Node>(`node ${name}`)).spec?.taints ?? []).map(taintText);
    expect(taints.filter((taint) => taint.startsWith('try-')).sort()).toEqual(wanted);
  }, SOON);
}

afterAll(async () => {
  await Promise.all([server, worker].map((node) => node.run(`rm -f ${DROP_IN}; holdfast config reload`)));
});

test('a mistyped flag and a mistyped field are refused with their lines and suggestions, and nothing restarts', async () => {
  const pids = await untilHealthy(server);
  await server.write(
    DROP_IN,
    'programs:\n  kube-apiserver: {extraArgs: {event-tll: 2h}}\n  kubelet: {config: {maxPod: 200}}\n',
  );
  for (const command of ['check', 'reload']) {
    const { code, stderr } = await server.attempt(`holdfast config ${command}`);
    expect(stderr).toMatch(/event-tll \(\S+mine.yaml:2:32\): .*did you mean "event-ttl"/);
    expect(stderr).toMatch(/maxPod \(\S+mine.yaml:3:22\): .*did you mean "maxPods"/);
    expect(code).not.toBe(0);
  }
  const shown = await server.attempt('holdfast config show programs');
  expect(shown).toMatchObject({ code: 0, stderr: expect.stringContaining('not those in force') });
  expect(shown.stdout).not.toContain('event-tll');
  await server.run(`rm ${DROP_IN}; holdfast config reload`);
  expect(await untilHealthy(server)).toEqual(pids);
});

test('a value is shown with its line, and validate names it on the server that alone has it', async () => {
  await reload(server, 'backup:\n  keep: 5\n');
  expect(await server.run('holdfast config show backup')).toMatch(/backup.keep +\S+mine.yaml:2.* 5\n/);
  const { warnings } = JSON.parse((await server.attempt('holdfast validate --json')).stdout);
  const message = expect.stringContaining(`backup.keep (here: ${DROP_IN}:2; there: `);
  expect(warnings).toContainEqual(expect.objectContaining({ node: 'server2', id: 'servers-differ', message }));
});

test.each([server, worker])("the taints of $name follow its config, and an operator's stays", async (node) => {
  const theirs = 'try-theirs=1:PreferNoSchedule';
  await lab.kubectl(`taint node ${node.name} ${theirs}`);
  for (const own of [['try-own=1:PreferNoSchedule'], ['try-own=2:PreferNoSchedule'], []]) {
    await reload(node, JSON.stringify({ node: { taints: own } }));
    await untilTaints(node, [...own, theirs]);
  }
  await lab.kubectl(`taint node ${node.name} try-theirs-`);
});
