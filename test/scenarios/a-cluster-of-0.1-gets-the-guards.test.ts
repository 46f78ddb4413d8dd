import { join } from 'node:path';
import { expect, test } from 'vitest';
import { causeAccident, undoAccidents } from '../../src/lab/accidents.ts';
import { packageRoot } from '../../src/lab/layout.ts';
import { VERSION } from '../../src/model/version.ts';
import { expectCanaries, expectReadyNodes, plantCanaries } from '../support/canary.ts';
import { RELEASE_0_1 } from '../support/earlier-release.ts';
import { CURRENT_RELEASE } from '../support/lifecycle.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { machineConfig } from '../support/updates/manifests.ts';
import { busyboxPod } from '../support/workload.ts';

// The etcd that the lab of 0.1 ran.
const config = { components: { versions: { etcd: '3.4.16' } } };
const lab = useLab({ servers: 1, workers: 1, blank: 1, config, release: RELEASE_0_1 });
const [server, worker, spare] = [lab.node('server1'), lab.node('worker1'), lab.node('blank1')];
const FILE = '/etc/app/app.conf';
const MINUTE = { timeout: 60_000, interval: 1000 };
const container = () => lab.kubectl('get pod steady --output=jsonpath={.status.containerStatuses[0].containerID}');
const installed = `${CURRENT_RELEASE}/bin/node ${CURRENT_RELEASE}/dist/cli.js`;
let token = '';

test('upgrade --self brings every node to this release, and restarts no pod', async () => {
  const holdfast = `${CURRENT_RELEASE}/bin/node ${await lab.share(join(packageRoot(), 'dist'))}/cli.js`;
  await plantCanaries(lab);
  await lab.apply(busyboxPod('steady', 'sleep 9999'));
  const files = machineConfig('app', 'worker', {
    files: [{ path: FILE, contents: 'kept' }],
    disruption: [{ path: FILE }],
  });
  await server.run('holdfast apply -f - --wait', { input: JSON.stringify(files) });
  await lab.kubectl('wait --for=condition=Ready pod/steady');
  token = await server.run('holdfast token create');
  await server.run('holdfast backup --output /root/old.tar.gz');
  const before = await container();

  await server.run(`${holdfast} upgrade --self --yes`, { timeout: 200_000 });
  for (const node of [server, worker]) {
    await eventually(async () => {
      expect(await node.json(`${installed} status --json`)).toMatchObject({ version: VERSION, healthy: true });
    }, MINUTE);
  }
  await server.run(`${installed} validate --wait 60s`);
  expect(await container()).toBe(before);
  expect(await worker.run(`cat ${FILE}`)).toBe('kept');
  await expectCanaries(lab);
});

test("0.1's token lets a host with 0.1 join", async () => {
  await spare.run(['holdfast', 'join', token]);
  await expectReadyNodes(lab, ['blank1', 'server1', 'worker1']);
});

test("holdfast's namespace cannot be deleted", async () => {
  const { code, stderr } = await server.attempt('kubectl delete namespace holdfast-system --dry-run=server');
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('ValidatingAdmissionPolicy') });
});

test('its first server does not found a cluster anew when its data is missing', async () => {
  await causeAccident(lab.files, 'server1', { verb: 'hide-data' });
  await lab.poweroff('server1');
  await lab.poweron('server1');
  await eventually(async () => {
    const { code, stdout } = await server.attempt(`${installed} status`);
    expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringContaining('(etcd-data)') });
  });
  await undoAccidents(lab.files, 'server1');
  await eventually(() => expectCanaries(lab), MINUTE);
});

test("0.1's backup restores", async () => {
  await lab.kubectl('delete secret canary');
  await server.run(`${installed} restore /root/old.tar.gz --yes`);
  await expectCanaries(lab);
});
