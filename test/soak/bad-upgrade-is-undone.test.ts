import { expect, test } from 'vitest';
import type { Pod } from '../../src/base/clients/kubernetes-types.ts';
import { expectCanaries, expectReadyNodes, plantCanaries } from '../support/canary.ts';
import { anotherBuild, anotherVersion, CURRENT_RELEASE, STATE } from '../support/lifecycle.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { busyboxPod } from '../support/workload.ts';

const config = { components: { versions: { etcd: '3.5.16' } } };
const lab = useLab({ servers: 1, workers: 1, config, alsoFetch: [{ etcd: '3.5.30' }] });
const [server, worker] = [lab.node('server1'), lab.node('worker1')];

const releases = (): Promise<string[]> =>
  Promise.all([server, worker].map((node) => node.run(['readlink', CURRENT_RELEASE])));

test('a node keeps the versions in use, the ones before, and those that a pod or a coming upgrade needs', async () => {
  await plantCanaries(lab);
  for (const version of ['1.9.1', '1.9.2', '1.9.3', '1.9.4']) {
    await Promise.all([server, worker].map((node) => anotherVersion(node, 'runc', version)));
  }
  await server.run('holdfast upgrade runc=1.9.1 --yes');
  const { metadata, spec } = busyboxPod('agent', 'exec sleep 999', { nodeName: 'worker1' }) as Pod;
  const daemonSet = { selector: { matchLabels: metadata.labels }, template: { metadata, spec } };
  await lab.apply({ apiVersion: 'apps/v1', kind: 'DaemonSet', metadata, spec: daemonSet });
  await lab.kubectl('rollout status daemonset/agent --timeout=40s');
  const ran: string[] = [];
  for (const version of ['1.9.2', '1.9.3']) {
    await server.run(`${await anotherBuild(server, version, `1i // ${version}`)} upgrade --self runc=${version} --yes`);
    ran.push(await server.run(['readlink', CURRENT_RELEASE]));
  }
  const listed = async (node: TestNode, folder: string): Promise<string[]> =>
    (await node.run(['ls', `${STATE}/${folder}`])).split('\n');
  await eventually(async () => {
    expect(await listed(server, 'releases')).toEqual([...ran.toSorted(), 'current']);
    expect(await listed(worker, 'releases')).toEqual([...ran.toSorted(), 'current']);
    expect(await listed(server, 'store/runc')).toEqual(['1.9.2', '1.9.3', '1.9.4']);
  });
  expect(await listed(worker, 'store/runc')).toEqual(['1.9.1', '1.9.2', '1.9.3', '1.9.4']);
  expect(await lab.kubectl('exec daemonset/agent -- echo works')).toBe('works');
});

test('holdfast upgrades itself on every node, and restarts no program', async () => {
  const pids = (): Promise<string> => server.run('systemctl show -p MainPID holdfast-{etcd,kube-apiserver,kubelet}');
  const [[before], pidsBefore] = await Promise.all([releases(), pids()]);
  await server.run(`${await anotherBuild(server, 'next', '1i // the next release')} upgrade --self --yes`, {
    timeout: 45_000,
  });
  const [onServer, onWorker] = await releases();
  expect(onServer).not.toBe(before);
  expect(onWorker).toBe(onServer);
  expect(await pids()).toBe(pidsBefore);
});

test('a release whose daemon does not start is taken back, and reaches no other node', async () => {
  const before = await releases();
  const failed = await server.attempt(
    `${await anotherBuild(server, 'bad', `1i if (process.argv[1].endsWith('daemon.js')) process.exit(1);`)} upgrade --self --yes`,
    {
      timeout: 45_000,
    },
  );
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('did not start') });
  expect(await releases()).toEqual(before);
  await server.run(`${CURRENT_RELEASE}/bin/holdfast upgrade --self --yes`, { timeout: 20_000 });
  expect(await worker.run('holdfast events')).not.toContain('did not start');
});

test('a kubelet that does not start halts the upgrade, and its node gets the old programs back but etcd', async () => {
  const breakKubelet = `rm kubelet kubeadm; printf '#!/bin/sh\\necho "this build is broken" >&2; exit 1\\n' > kubelet`;
  await Promise.all([server, worker].map((node) => anotherVersion(node, 'kubernetes', '1.34.99', breakKubelet)));

  const failed = await server.attempt('holdfast upgrade 1.34.99 etcd=3.5.30 --yes', { timeout: 80_000 });
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('kubelet does not start') });
  for (const node of [server, worker]) {
    await eventually(async () => {
      expect(await node.run('systemctl show -p ExecStart holdfast-kubelet')).toContain('/1.34.3/bin/kubelet');
    });
  }
  expect(await server.run('systemctl show -p ExecStart holdfast-etcd')).toContain('/3.5.30/bin/etcd');
  await expectReadyNodes(lab, ['server1', 'worker1']);
  await expectCanaries(lab);
});
