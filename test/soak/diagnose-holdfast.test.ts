import { expect, test } from 'vitest';
import { monotonic, SECOND } from '../../src/base/time.ts';
import { doctor, expectHealthy, expectRoot, explain, faultsOf, saveLogs } from '../support/diagnose/ask.ts';
import { eventually, useLab } from '../support/scenario.ts';

const lab = useLab({ servers: 1, workers: 1 });
const [server, worker] = [lab.node('server1'), lab.node('worker1')];

test('a healthy init, join and reboot give no fault', async () => {
  await worker.reboot();
  await eventually(() => worker.run('holdfast status'));
  await expectHealthy(server, 'holdfast-init');
  await expectHealthy(worker, 'holdfast-reboot');
  expect(await doctor(server, '--cluster')).toMatchObject({
    nodes: [{ name: 'server1' }, { name: 'worker1' }],
    skipped: [],
  });
});

test("a bundle holds none of the node's secrets", async () => {
  const secrets = await server.run(`
    token=$(holdfast token create)
    gossip=$(grep -A1 gossipKeys /var/lib/holdfast/cluster.json | tail -1 | tr -d ' ",')
    encryption=$(cat /var/lib/holdfast/pki/encryption.key)
    (echo "pasted $token"; echo "pasted $gossip $encryption here"; cat /var/lib/holdfast/pki/*.key) | systemd-cat -t careless
    journalctl --sync
    holdfast bundle -o /root/node.tar.gz > /dev/null
    printf '%s\\n' $token $gossip; cat /var/lib/holdfast/pki/*.key | grep -v -e ----- | grep '.\\{12\\}'
  `);
  const content = await server.run('tar -xzOf /root/node.tar.gz');
  expect(content).toContain('pasted [removed]');
  expect(secrets.split('\n').filter((secret) => content.includes(secret))).toEqual([]);
  expect(faultsOf(await server.json('holdfast explain --json /root/node.tar.gz'))).toEqual([]);
});

test("a worker's crash loop is named by explain and, from a server, by doctor", async () => {
  await worker.run(`
    mkdir /etc/systemd/system/holdfast-kubelet.service.d
    command=$(systemctl show -P ExecStart holdfast-kubelet | grep -oP '(?<=argv\\[\\]=)[^;]*')
    printf '[Service]\\nExecStart=\\nExecStart=%s --network-plugin=cni\\n' "$command" > /etc/systemd/system/holdfast-kubelet.service.d/old.conf
    systemctl daemon-reload
    systemctl restart holdfast-kubelet || true
  `);
  await eventually(async () => expectRoot(await explain(worker), 'kubelet-unknown-flag'), { timeout: 10 * SECOND });
  await saveLogs(worker, 'kubelet-unknown-flag.holdfast');
  const { findings } = await doctor(server, '--cluster');
  expect(findings[0]).toMatchObject({ id: 'kubelet-unknown-flag', hosts: ['worker1'] });
});

test('doctor ends within 10 s when all that it asks is hung', async () => {
  await lab.cut('worker1');
  await server.run(
    'for unit in holdfast holdfast-{containerd,etcd,kubelet}; do systemctl kill --kill-who=main -s STOP $unit; done',
  );
  const start = monotonic();
  const { findings, skipped } = await doctor(server, '--cluster');
  expect(monotonic() - start).toBeLessThan(10 * SECOND);
  expect(findings.map(({ id }) => id)).toEqual(expect.arrayContaining(['process-frozen', 'node-unreachable']));
  expect(skipped.map(({ what }) => what)).toContain("the holdfast daemon's view on server1");
});
