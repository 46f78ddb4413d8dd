import { expect, test } from 'vitest';
import { isReady, type Node } from '../../src/base/clients/kubernetes-types.ts';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { pkiFiles } from '../../src/runtime/pki/files.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 2 });
const server = lab.node('server1');

test('for two minutes a worker whose daemon is stopped keeps its watch and stays Ready', async () => {
  const worker = lab.node('worker1');
  await server.run('echo "removeDeadWorkersAfter: 10s" >> /etc/holdfast/config.yaml; systemctl reload holdfast');
  await lab.poweroff('worker2');
  await worker.run('systemctl stop holdfast');
  const leaf = pkiFiles.leaf('kubelet-client');
  const credentials = `--certificate-authority=${pkiFiles.authority('cluster')} --client-certificate=${leaf} --client-key=${leaf}`;
  const watch = `kubectl --server=https://127.0.0.1:6444 ${credentials} get --raw '/api/v1/namespaces/default/services?watch=1'`;
  const [watched] = await Promise.all([
    worker.attempt(`timeout 124 ${watch}`, { timeout: 3 * MINUTE }),
    server.run('sleep 120; kubectl create service clusterip late --tcp=80', { timeout: 3 * MINUTE }),
  ]);
  expect(watched).toMatchObject({ code: 124, stdout: expect.stringContaining('"name":"late"') });
  const { items } = await lab.get<{ items: Node[] }>('nodes');
  expect(items.map((node) => [node.metadata.name, isReady(node)])).toEqual([
    ['server1', true],
    ['worker1', true],
    ['worker2', false],
  ]);
});

test('a dead worker is removed after ten minutes, however short a time the config names', {
  timeout: 15 * MINUTE,
}, async () => {
  expect((await server.attempt('holdfast status')).stdout).toContain('looks like an outage');
  await lab.node('worker1').run('systemctl start holdfast');
  const removed = async (): Promise<void> =>
    expect(await server.run('holdfast events')).toContain(
      'removed worker2 from the cluster, because it was dead for 10m',
    );
  await eventually(removed, { timeout: 12 * MINUTE, interval: 10 * SECOND });
});
