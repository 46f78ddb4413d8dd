import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { failAfterAdmission } from '../support/enrolment.ts';
import { movedClock } from '../support/lifecycle.ts';
import type { TestNode } from '../support/node.ts';
import { eventually, useLab } from '../support/scenario.ts';

// There is a pod range for four nodes.
const lab = useLab({ servers: 1, workers: 1, blank: 2, config: { podRange: '10.244.0.0/22' } });
const server = lab.node('server1');
const worker = lab.node('worker1');
const first = lab.node('blank1');
const second = lab.node('blank2');
const STATE = '/var/lib/holdfast';
const newToken = (flags = '') => server.run(`holdfast token create ${flags}`);

async function refused(host: TestNode, script: string, words: string | RegExp): Promise<void> {
  const { code, stderr } = await host.attempt(script, { timeout: 20_000 });
  expect(stderr).toMatch(words);
  expect(code).not.toBe(0);
}

test('leaves that are empty or belong to another are made again, with an event', async () => {
  const untouched = await server.run(`cat ${STATE}/pki/scheduler.pem`);
  await worker.run(`: > ${STATE}/pki/daemon.pem`);
  await worker.write(`${STATE}/pki/kube-proxy.pem`, await server.run(`cat ${STATE}/pki/kube-proxy.pem`), '600');
  await server.run(`cp ${STATE}/pki/etcd-client.pem ${STATE}/pki/api-kubelet-client.pem`);
  // A changed config has the daemon look now, and not in up to 30 s.
  const nudge = "echo 'backup: {keep: 9}' > /etc/holdfast/config.d/nudge.yaml; systemctl reload holdfast";
  await Promise.all([worker, server].map((node) => node.run(nudge)));
  await eventually(
    async () => {
      const [ofWorker, ofServer] = await Promise.all(
        [worker, server].map((node) => node.run('holdfast events --json')),
      );
      expect(ofWorker).toContain('daemon is damaged');
      expect(ofWorker).toContain('kube-proxy was made for another user or node');
      expect(ofServer).toContain("api-kubelet-client was not signed by this cluster's cluster authority");
    },
    { timeout: 60_000, interval: 500 },
  );
  await Promise.all([worker, server].map((node) => node.run('holdfast certs list')));
  expect(await server.run(`cat ${STATE}/pki/scheduler.pem`)).toBe(untouched);
});

test("what root adds to its kubeconfig survives a renewal, also where that is release 0.1's link", async () => {
  await server.run('kubectl config set-context other --cluster other; holdfast certs renew');
  expect(await lab.kubectl('config get-contexts --output=name')).toBe('holdfast\nother');
  await server.run(`
    ln -sf ${STATE}/pki/admin.kubeconfig /root/.kube/config
    kubectl config set-context linked --cluster linked
    holdfast certs renew
    sed -i /^After=/d /etc/systemd/system/holdfast.service
    systemctl daemon-reload; systemctl restart holdfast`);
  await eventually(() => server.run('test ! -L /root/.kube/config'));
  expect(await lab.kubectl('config get-contexts --output=name')).toBe('holdfast\nlinked');
  expect(await lab.kubectl('get nodes --output=name')).toContain('worker1');
  expect(await server.run('systemctl show --value -p After holdfast')).toContain('var-lib-holdfast.mount');
});

test("kubeconfig --output is its owner's alone, and replaces only its like", async () => {
  await server.run('umask 022; holdfast kubeconfig --output /root/a; holdfast kubeconfig --output /root/a');
  expect(await server.run('holdfast events')).toContain('holdfast:admins), good for 1d');
  expect(await server.run('stat -c %a /root/a')).toBe('600');
  expect(await lab.kubectl('--kubeconfig /root/a get nodes --output=name')).toContain('worker1');
  await refused(server, 'holdfast kubeconfig --output /root/.kube/config', 'exists, and is not');
});

test('init run again keeps the release that runs, and prints no token into a log', async () => {
  const look = `readlink ${STATE}/releases/current; systemctl show --value -p MainPID holdfast`;
  await server.run(
    `cd ${STATE}/releases; cp -a "$(readlink current)" 0.2.9-0123456789ab; ln -sfn 0.2.9-0123456789ab current`,
  );
  const before = await server.run(look);
  await lab.kubectl('config set-context --current --namespace=default');
  const { code, stdout, stderr } = await server.attempt('holdfast init');
  expect(code, stderr).toBe(0);
  expect(stdout + stderr).not.toMatch(/hf1\.|points at another cluster/);
  expect(await server.run(look)).toBe(before);
});

test("init makes no keys over etcd's data or a node's keys, and takes no etcd that loses writes", async () => {
  const init = (config: string): string => `echo '${config}' | holdfast init --config -`;
  await first.run('mkdir -p /var/ssd/member');
  await refused(first, init('programs: {etcd: {extraArgs: {data-dir: /var/ssd}}}'), 'holds the data of an earlier');
  await refused(first, init('components: {versions: {etcd: 3.4.16}}'), '--ignore etcd-version');
  await first.write(`${STATE}/pki/cluster-ca.key`, 'the only copy', '600');
  await refused(first, 'holdfast init', 'this host has been a node');
  expect(await first.run(`cat ${STATE}/pki/cluster-ca.key; rm -r ${STATE}`)).toBe('the only copy');
});

test('a join is refused at once for a taken name, another version or a full cluster', async () => {
  const token = await newToken();
  const join = (config: string): string => `echo '${config}' | holdfast join --wait ${token} --config -`;
  await refused(first, join('node: {name: worker1}'), /^error: the cluster already has a node named.*\n.*--replaces/m);
  await refused(first, join('components: {versions: {kubernetes: 1.33.0}}'), 'kubernetes is 1.33.0 here and');
  await lab.apply(...['one', 'two'].map((name) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name } })));
  await refused(first, join('{}'), 'the cluster is full').finally(() => lab.kubectl('delete node one two'));
  expect(await lab.kubectl('get nodes --output=name')).toBe('node/server1\nnode/worker1');
});

test('a worker that has lost its records gets them back by joining again, and init refuses it', async () => {
  const key = await worker.run(`cat ${STATE}/pki/node.key`);
  await worker.run(`systemctl stop holdfast; rm -rf ${STATE}/node.json ${STATE}/spare`);
  await refused(worker, 'holdfast init', 'node.json is missing');
  await worker.run(['holdfast', 'join', await newToken()]);
  expect(await worker.run(`cat ${STATE}/pki/node.key`)).toBe(key);
});

test('a lone server whose clock jumps ahead signs leaves that work once it is right', async () => {
  const dates = async () => new X509Certificate(await server.run(`cat ${STATE}/pki/api-server.pem`));
  const before = await dates();
  const dropIn = '/run/systemd/system/holdfast.service.d/clock.conf';
  await server.write(dropIn, `[Service]\nEnvironment=${await movedClock(server, '+400d')}\n`);
  await server.run('systemctl daemon-reload; systemctl restart holdfast');
  await eventually(async () => expect((await dates()).validTo).not.toBe(before.validTo));
  await server.run(`rm ${dropIn}; systemctl daemon-reload; systemctl restart holdfast holdfast-kube-apiserver`);
  expect((await dates()).validFrom).toBe(before.validFrom);
  await eventually(() => server.run('holdfast certs list; kubectl get nodes'), { timeout: 60_000 });
});

test('a server token serves one host, which may try again even after a reset', async () => {
  const token = await newToken('--role server');
  await first.write('/root/.kube/config', '# mine\n');
  await failAfterAdmission(first, token);
  await refused(second, `holdfast join ${token}`, 'the token was for one join, and is already used by blank1');
  await first.run('holdfast reset --yes');
  const { code, stderr } = await first.attempt(['holdfast', 'join', token]);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("root's kubectl points at another cluster");
  expect(await first.run('cat /root/.kube/config')).toBe('# mine');
  await refused(second, `holdfast join ${token}`, 'already used by blank1');
  await eventually(async () => {
    expect(await lab.kubectl('get configmaps --namespace=holdfast-system --output=name')).not.toContain('joining.');
  });
});

test("a token that replaces a node takes that node's role", async () => {
  const create = (name: string) =>
    server.json<{ role: string; expires: string }>(`holdfast token create --json --replaces ${name}`);
  const [ofServer, ofWorker] = await Promise.all([create('server1'), create('worker1')]);
  expect([ofServer.role, ofWorker.role]).toEqual(['server', 'worker']);
  expect(Date.parse(ofServer.expires) - Date.now()).toBeLessThanOrEqual(3_600_000);
});
