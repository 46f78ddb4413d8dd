// Run it with HOLDFAST_TEST_VERSIONS=containerd=1.6 too.

import { expect, test } from 'vitest';
import { MINUTE } from '../../src/base/time.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, tell, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const lab = useLab({ servers: 1, workers: 2, blank: 1 });
const USUAL = '/run/containerd/containerd.sock';
const OWN = '/run/holdfast/containerd/containerd.sock';

async function warns(node: TestNode, pattern: RegExp): Promise<void> {
  // The exit code says that the node is healthy.
  await eventually(async () => expect(await node.run('holdfast status')).toMatch(pattern), { timeout: 1.5 * MINUTE });
}

async function startsPod(name: string, nodeName: string): Promise<void> {
  await lab.apply(busyboxPod(name, 'exec sleep 600', { nodeName }));
  await lab.kubectl(`wait --for=condition=Ready pod/${name} --timeout=30s`);
}

test('drop-ins that would stop containerd are put on one node, to be judged meanwhile', async () => {
  const node = lab.node('worker1');
  const cri = '[plugins."io.containerd.grpc.v1.cri".containerd]';
  await node.write('/etc/containerd/conf.d/absent.toml', `version = 2\n${cri}\ndefault_runtime_name = "absent"\n`);
  await node.write('/etc/containerd/conf.d/typo.toml', 'version = = 2\n');
  await eventually(async () => expect((await node.attempt('holdfast status')).stdout).toMatch(/typo\.toml.*line 1/));
});

tell('the story', () => import('../scenarios/the-runtime-pulls-and-takes-add-ons.story.ts'));

test('a missing file, a file that containerd passes over, and another network are named on a healthy node', async () => {
  const node = lab.node('worker2');
  await node.write('/etc/containerd/certs.d/a.example/ca.pem', 'unread');
  await node.write('/etc/cni/net.d/05-other.conflist', '{"name": "other", "plugins": [{"type": "cilium-cni"}]}');
  await node.write('/etc/holdfast/config.d/a.yaml', 'registries: {b.example: {username: u, passwordFile: /root/none}}');
  expect((await node.attempt('holdfast config reload')).stderr).toContain('/root/none');
  await warns(node, /\/root\/none, the passwordFile/);
  await warns(node, /ca\.pem has no effect/);
  await warns(node, /05-other\.conflist is not used/);
  await startsPod('beside-them', 'worker2');
});

test('a support bundle holds no password', async () => {
  const node = lab.node('worker2');
  await node.run('echo a-pass-word > /root/none; echo "it said a-pass-word" | systemd-cat --identifier=containerd');
  const bundle = await node.run('holdfast bundle --output - | tar -xzO');
  expect([bundle.includes('it said [removed]'), bundle.includes('a-pass-word')]).toEqual([true, false]);
});

test('the node with bad drop-ins runs without them', async () => {
  await warns(lab.node('worker1'), /absent\.toml is left out, since it keeps containerd from running/);
  await startsPod('without-them', 'worker1');
});

test("a containerd of the host's that starts later keeps the usual socket, through a restart of ours and a reset", async () => {
  const node = lab.node('worker2');
  const version = await node.run('ctr version');
  await node.run(`[ ${USUAL} -ef ${OWN} ]; ${/Version: +v?1\.6/.test(version) ? '' : '[ -S /run/nri/nri.sock ]'}`);
  const program = 'readlink /proc/$(systemctl show --value --property=MainPID holdfast-containerd)/exe';
  await node.write('/root/host.toml', 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n');
  await node.run(`systemd-run --unit=their-containerd $(${program}) --config /root/host.toml`);
  const theirs = `[ ! ${USUAL} -ef ${OWN} ]; ctr --address ${USUAL} version`;
  await eventually(() => node.run(theirs));
  await node.run('systemctl restart holdfast-containerd');
  await startsPod('beside-theirs', 'worker2');
  await node.run(`${theirs}; holdfast reset --yes --local; ${theirs}`);
});

test("reset removes the links, and leaves the operator's files", async () => {
  const node = lab.node('worker1');
  await node.run(`[ ${USUAL} -ef ${OWN} ]; holdfast reset --yes --local`);
  expect(await node.run('ls -d /run/containerd/*.sock /run/nri /var/lib/holdfast/cni-* /opt/cni || true')).toBe('');
  await node.run('ls /etc/containerd/conf.d/absent.toml');
});
