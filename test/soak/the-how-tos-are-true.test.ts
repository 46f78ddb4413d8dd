// Follows the manual's how-tos with the keys and commands that they show. Only the example addresses and images are replaced.
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { findProgram, searchPath } from '../../src/base/command.ts';
import { merged } from '../../src/base/merge.ts';
import { MINUTE, SECOND } from '../../src/base/time.ts';
import { BUSYBOX_IMAGE } from '../../src/features/components/sources/conda.ts';
import { packageRoot } from '../../src/lab/layout.ts';
import { blockOf, WITHOUT_SUDO } from '../support/manual.ts';
import type { TestNode } from '../support/node.ts';
import { installProvider } from '../support/oidc-provider.ts';
import { TestRegistry } from '../support/registry.ts';
import { eventually, useLab } from '../support/scenario.ts';
import { CREDENTIALS, IDENTITIES, KEY, seaweedArguments } from '../support/seaweed.ts';
import { VIRTUAL_ADDRESS } from '../support/virtual-address.ts';

const lab = useLab({ servers: 1, workers: 1, blank: 1 });
/** The blank host stands for all that is outside the cluster. */
const [server, worker, outside] = [lab.node('server1'), lab.node('worker1'), lab.node('blank1')];
const FLOATING = '192.168.240.200';
const soon = <T>(check: () => Promise<T>): Promise<T> => eventually(check, { timeout: 30 * SECOND, interval: SECOND });
const replacements = new Map<string, string>();
let elsewhere: string;
let clusterConfig: Record<string, unknown> = {
  apiVersion: 'holdfast.dev/v1',
  kind: 'ClusterConfig',
  metadata: { name: 'cluster' },
};

/** Answers every name: with 10.0.0.1 on port 53, and with 10.0.0.2 on port 5353. */
const RESOLVER = `[53, 5353].forEach((port, index) => {
  const socket = require('node:dgram').createSocket('udp4', (query, from) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const header = [query[0], query[1], 0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0];
    const answer = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, 10, 0, 0, index + 1];
    socket.send(Buffer.from([...header, ...question, ...answer]), from.port, from.address);
  });
  socket.bind(port, process.argv[2]);
});`;

async function example(page: string, language: 'sh' | 'yaml', words: string): Promise<string> {
  const block = await blockOf(page, language, words);
  return [...replacements].reduce((text, [shown, real]) => text.replaceAll(shown, real), block);
}

async function follow(page: string, words: string, node: TestNode = server, before = ''): Promise<string> {
  return node.run([WITHOUT_SUDO, 'cd /root', before, await example(page, 'sh', words)].join('\n'));
}

/** Adds the page's keys to cluster-config.yaml. */
async function setKeys(page: string, words: string, more: object = {}): Promise<void> {
  const shown = parse(await example(page, 'yaml', words));
  clusterConfig = merged(clusterConfig, shown.kind ? shown : { spec: merged(shown, { ...more }) });
  await server.write('/root/cluster-config.yaml', stringify(clusterConfig));
}

const stateOf = (pod: string): Promise<string> => lab.kubectl(`get pod ${pod} --output=jsonpath={.status}`);

beforeAll(async () => {
  elsewhere = await outside.address();
  const pairs = {
    'busybox:1.37': BUSYBOX_IMAGE,
    'registry.example.org:5000': `${elsewhere}:5001`,
    'https://s3.eu-west-1.amazonaws.com': `http://${elsewhere}:8333`,
    'AWS_ACCESS_KEY_ID=...': `AWS_ACCESS_KEY_ID=${KEY.accessKeyId}`,
    'AWS_SECRET_ACCESS_KEY=...': `AWS_SECRET_ACCESS_KEY=${KEY.secretAccessKey}`,
    '192.0.2.53': elsewhere,
    '192.0.2.54': elsewhere,
    '192.0.2.10': VIRTUAL_ADDRESS,
    '192.0.2.11': await worker.address(),
    '192.0.2.2': '192.168.240.2',
  };
  for (const [shown, real] of Object.entries(pairs)) {
    replacements.set(shown, real);
  }
  await outside.write('/root/resolver.cjs', RESOLVER);
  await outside.run(`systemd-run node /root/resolver.cjs ${elsewhere}`);
  const httpd = `--image=${BUSYBOX_IMAGE} -- sh -c 'echo hello > /tmp/index.html; exec httpd -f -p 8080 -h /tmp'`;
  await server.run(`kubectl create deployment web ${httpd}
    kubectl patch deployment web --patch '{"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 1}}}}'
    kubectl create namespace shop; kubectl create namespace monitoring`);
});

test('DNS is given resolvers, and a zone', async () => {
  await setKeys('dns', 'upstreams');
  await follow('dns', 'holdfast apply');
  await follow('dns', 'coredns-custom');
});

test('a flag is changed on all servers', async () => {
  await setKeys('cluster-config', 'event-ttl');
  expect(await follow('cluster-config', 'config show')).toMatch(/event-ttl +ClusterConfig cluster +2h/);
  await server.run(
    'grep -qz -- --event-ttl=2h /proc/$(systemctl show --value -p MainPID holdfast-kube-apiserver)/cmdline',
  );
  await follow('cluster-config', 'get clusterconfig');
  expect(await server.run('holdfast apply -f /root/cluster-config.yaml --dry-run')).toContain('unchanged');
});

test('a pod gets a volume', async () => {
  await follow('storage', 'name: writer');
  await soon(async () => expect(await stateOf('writer')).toContain('Succeeded'));
  const [folder] = /\/var\/lib\/holdfast\/volumes\S+/.exec(await follow('storage', 'volumes list')) ?? [];
  expect(await worker.run(`cat ${folder}/greeting`)).toBe('hello');
  await lab.kubectl('delete pod writer');
});

test('the audit log says who deleted what', async () => {
  await server.run('kubectl create configmap gone; kubectl delete configmap gone');
  await soon(async () => expect(await follow('audit', 'jq')).toMatch(/holdfast:admin\t\S+configmaps\/gone/));
});

test('the audit log takes a policy', async () => {
  await follow('audit', 'kind: Policy');
  await setKeys('audit', 'audit-policy-file');
  await follow('audit', 'holdfast apply');
  await soon(() =>
    server.run('kubectl get limitranges; grep -q default/limitranges /var/lib/holdfast/audit/audit.log'),
  );
});

test('a private registry is pulled from', async () => {
  const registry = await TestRegistry.start(lab, outside, 'a password');
  for (const node of [server, worker]) {
    await node.write('/root/password.txt', 'a password\n');
    await node.write('/root/ca.crt', await registry.read('ca.crt'));
    await follow('registries', 'install -m', node);
  }
  await setKeys('registries', 'registry.example.org');
  await follow('registries', 'kubectl run');
  // The image has no command of its own, so the pull is all that can be seen.
  await soon(async () => expect(await lab.kubectl('events --for=pod/app')).toContain('Successfully pulled'));
  await lab.kubectl('delete pod app --force');
});

test("containerd's socket answers", async () => {
  expect(await soon(() => follow('containerd', 'containers list', worker))).toContain(BUSYBOX_IMAGE);
});

test('a RuntimeClass runs its own runtime', async () => {
  const runc = await worker.run(
    `grep -m1 -oP "BinaryName = .\\K[^\\"']+" /var/lib/holdfast/programs/containerd/config.toml`,
  );
  await worker.write('/usr/bin/nvidia-container-runtime', `#!/bin/sh\n: > /run/called\nexec ${runc} "$@"\n`, '755');
  await follow('containerd', 'nvidia.toml', worker);
  await follow('containerd', 'kind: RuntimeClass');
  await eventually(async () => expect(await stateOf('gpu')).toContain('"phase":"Running"'), { timeout: MINUTE });
  await worker.run('test -e /run/called');
  await lab.kubectl('delete pod gpu --grace-period=1');
});

test('a Service gets a floating address', async () => {
  await setKeys('load-balancer', 'addresses');
  await follow('load-balancer', 'kubectl expose');
  expect(await soon(() => outside.run(`curl -fsS --noproxy '*' -m 2 http://${FLOATING}/`))).toBe('hello');
});

test("the README's chart installs with no ingress controller", async () => {
  const chart = await lab.share(join(packageRoot(), 'examples'));
  const install = await blockOf('first-application', 'sh', 'helm install');
  await server.run(`cd ${chart}/..; ${install} --set image=${BUSYBOX_IMAGE} --timeout 40s
    kubectl delete namespace guestbook --wait=false`);
});

test('the API gets a virtual address', async () => {
  await setKeys('high-availability', 'virtualAddress');
  expect(await follow('high-availability', 'admin.kubeconfig')).toContain('worker1');
  expect(await server.run('cat /root/admin.kubeconfig')).toContain(`https://${VIRTUAL_ADDRESS}:6443`);
});

test("holdfast's metrics are scraped from another host", async () => {
  await setKeys('monitoring', 'address: 0.0.0.0');
  expect(await follow('monitoring', 'curl', server, "export no_proxy='*'")).toContain(
    'holdfast_node_info{node="worker1"',
  );
});

test('pods have metrics', async () => {
  await soon(() => lab.kubectl('top nodes'));
  expect(await follow('pod-metrics', 'top nodes')).toMatch(/coredns\S+ +coredns +\d+m[\s\S]*autoscaled/);
});

test('a person signs in with OIDC', async () => {
  const provider = await installProvider(outside, { dev: { email: 'dev@example.com', groups: ['developers'] } });
  await provider.start();
  replacements.set('https://id.example.com/realms/staff', provider.issuer);
  await setKeys('oidc', 'issuer', { oidc: { certificateAuthority: provider.authority } });
  await follow('oidc', 'holdfast apply');
  await follow('oidc', 'create rolebinding');
  // kubelogin would open a browser.
  const status = { token: await provider.signIn('dev') };
  const answer = JSON.stringify({ apiVersion: 'client.authentication.k8s.io/v1beta1', kind: 'ExecCredential', status });
  await server.write('/usr/local/bin/kubectl-oidc_login', `#!/bin/sh\necho '${answer}'\n`, '755');
  const asPerson = 'export KUBECONFIG=/root/person; cp /var/lib/holdfast/pki/cluster-ca.crt .';
  expect(await soon(() => follow('oidc', 'auth whoami', server, asPerson))).toContain('oidc:dev@example.com');
  await lab.kubectl('--kubeconfig=/root/person --context=shop --namespace=shop create configmap mine');
});

test('DNS asks those resolvers', async () => {
  await soon(async () => expect(await follow('dns', 'nslookup')).toContain('10.0.0.2'));
  expect(await lab.kubectl('exec deployment/web -- nslookup -type=a www.example.org')).toContain('10.0.0.1');
});

test('a node is taken out for repair, and comes back', async () => {
  expect(await follow('nodes', '--delete-emptydir-data')).toContain('worker1 is drained');
  await follow('nodes', 'maintenance on', worker);
  await worker.reboot();
  await follow('nodes', 'maintenance off', worker);
  await follow('nodes', 'uncordon');
  await soon(async () =>
    expect(await lab.kubectl('get pods --selector=app=web --output=wide')).toMatch(/Running.*worker1/),
  );
});

test('Pod Security is turned on for a namespace, and by the CIS profile for all', async () => {
  const asRoot = (namespace: string): Promise<string> =>
    lab.kubectl(`run root --image=${BUSYBOX_IMAGE} --dry-run=server --namespace=${namespace}`);
  await follow('hardening', 'enforce=restricted');
  await expect(asRoot('shop')).rejects.toThrow('violates PodSecurity');
  await asRoot('default');
  await setKeys('hardening', 'profile: cis');
  await follow('hardening', 'holdfast apply');
  await expect(asRoot('default')).rejects.toThrow('violates PodSecurity');
  await follow('hardening', 'enforce=privileged');
  await asRoot('monitoring');
});

test('backups go to S3', async () => {
  const weed = await lab.share((await findProgram('weed', searchPath())) ?? 'weed');
  await outside.write('/var/store/identities.json', IDENTITIES);
  await outside.run(['systemd-run', '--working-directory=/var/store', weed, ...seaweedArguments(elsewhere, 8333)]);
  const signed = `--aws-sigv4 aws:amz:us-east-1:s3 -u ${KEY.accessKeyId}:${KEY.secretAccessKey}`;
  const put = `curl -fsS --noproxy '*' ${signed} -H x-amz-content-sha256:UNSIGNED-PAYLOAD -X PUT`;
  await soon(() => outside.run(`${put} http://${elsewhere}:8333/backups`));
  await server.write('/root/s3-credentials', CREDENTIALS);
  await server.write('/root/passphrase', 'correct horse');
  await follow('backups', 'install -m');
  await setKeys('backups', 's3://');
  expect(await follow('backups', 'holdfast apply')).toContain('s3://backups/production/manual-server1-');
});

test('a blank host restores from S3', async () => {
  await lab.poweroff('server1');
  await outside.write('/root/passphrase', 'correct horse');
  const agreeing = 'holdfast() { if [ "$1" = restore ]; then set -- "$@" --yes; fi; command holdfast "$@"; }';
  await follow('backups', 'holdfast restore s3://', outside, agreeing);
  await outside.run('kubectl get namespace shop');
});
