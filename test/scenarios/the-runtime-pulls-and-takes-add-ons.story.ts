// Needs worker2, and blank1 for the registry.

import { beforeAll, expect, test } from 'vitest';
import { MINUTE } from '../../src/base/time.ts';
import { TestRegistry } from '../support/registry.ts';
import { eventually, lab } from '../support/scenario.ts';

const FILES = '/etc/holdfast/pulling';
const CONFLIST = '/etc/cni/net.d/10-holdfast.conflist';
const [FIRST, SECOND] = ['first "pass" word', 'second-pass-word'];
const worker = () => lab.node('worker2');
const patiently = <T>(check: () => Promise<T>): Promise<T> => eventually(check, { timeout: MINUTE });
let registry: TestRegistry;

/** A CNI plugin that notes each pod, and changes nothing. */
const PLUGIN = `#!/var/lib/holdfast/releases/current/bin/node
const fs = require('node:fs');
const { prevResult, mark } = JSON.parse(fs.readFileSync(0, 'utf8'));
if (process.env.CNI_COMMAND === 'ADD') {
  fs.appendFileSync('${FILES}/seen', mark + ' ' + /POD_NAME=([^;]+)/.exec(process.env.CNI_ARGS)[1] + '\\n');
  console.log(JSON.stringify(prevResult));
}`;

function pod(name: string, image: string, spec: object = {}): object {
  const containers = [{ name, image, imagePullPolicy: 'Always', command: ['/busybox', 'sleep', '600'] }];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels: { story: 'pulling' } },
    spec: { nodeName: 'worker2', terminationGracePeriodSeconds: 0, containers, ...spec },
  };
}

async function runs(name: string): Promise<void> {
  const status = `get pod ${name} --output=jsonpath={.status.containerStatuses}`;
  await patiently(async () => expect(await lab.kubectl(status)).toMatch(/"restartCount":0.*"running"/));
}

/** Returns once a new containerd serves. */
async function restarting(change: () => Promise<unknown>): Promise<void> {
  const pid = 'systemctl show --value --property=MainPID holdfast-containerd';
  const before = await worker().run(pid);
  await change();
  await patiently(() => worker().run(`[ "$(${pid})" != ${before} ]; holdfast status | grep -E 'containerd +ready'`));
}

async function chained(mark: string): Promise<string> {
  const config = await worker().json<{ plugins: object[] }>(['cat', CONFLIST]);
  return JSON.stringify({ ...config, plugins: [...config.plugins, { type: 'mesh', mark }] });
}

/** As installers do it. */
async function replace(path: string, content: string): Promise<void> {
  await worker().run(`cat > ${path}.tmp; mv ${path}.tmp ${path}`, { input: content });
}

beforeAll(async () => {
  registry = await TestRegistry.start(lab, lab.node('blank1'), FIRST);
  const registries = {
    [registry.strict]: {
      mirrors: [registry.guarded],
      caFile: `${FILES}/ca.crt`,
      certFile: `${FILES}/client.crt`,
      keyFile: `${FILES}/client.key`,
      username: 'puller',
      passwordFile: `${FILES}/password`,
    },
    [registry.plain]: { plainHttp: true },
    'docker.io': { mirrors: [`${registry.plain}/v2/hub`] },
  };
  const dropIn = `version = 2
    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.second]
    runtime_type = "io.containerd.runc.v2"`;
  await Promise.all([
    ...(['ca.crt', 'client.crt', 'client.key'] as const).map(async (name) =>
      worker().write(`${FILES}/${name}`, await registry.read(name), '600'),
    ),
    worker().write(`${FILES}/password`, `\ufeff${FIRST}\r\n`, '600'),
    worker().write('/etc/holdfast/config.d/pulling.yaml', JSON.stringify({ registries })),
    worker().write('/etc/containerd/certs.d/usual.example/hosts.toml', `[host."http://${registry.plain}"]\n`),
    worker().write('/opt/cni/bin/mesh', PLUGIN, '755'),
    lab.apply({ apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'second' }, handler: 'second' }),
  ]);
  await replace(CONFLIST, await chained('chained'));
  await restarting(async () => {
    await worker().write('/etc/containerd/conf.d/second.toml', dropIn);
    await worker().run('systemctl reload holdfast');
  });
  await lab.apply(
    pod('private', `${registry.strict}/app:1`),
    pod('plain', `${registry.plain}/app:1`, { runtimeClassName: 'second' }),
    pod('mirrored', 'mirrored:1', { hostNetwork: true }),
    pod('usual', 'usual.example/app:1', { hostNetwork: true }),
  );
});

test('a private registry gets its client certificate and its login, and its mirror gets no login', async () => {
  await runs('private');
  const mirror = await registry.log('guarded');
  expect(mirror).toMatch(/manifests\/1\S* HTTP\S+ 401/);
  expect(mirror).not.toMatch(/puller|HTTP\S+ 200/);
});

test("a mirror with a path, and a file in containerd's own folder, are followed", async () => {
  await Promise.all([runs('mirrored'), runs('usual')]);
});

test('a runtime from a drop-in runs an image from a registry with no TLS', async () => {
  await runs('plain');
});

test('a plugin that is chained to the conflist sees new pods', async () => {
  expect(await worker().run(`cat ${FILES}/seen`)).toContain('chained private');
});

test("a new password, and an add-on's own CNI file, take effect while pods run on", async () => {
  await restarting(async () => {
    await Promise.all([registry.setPassword(SECOND), replace(`${FILES}/password`, `${SECOND}\n`)]);
    await replace('/etc/cni/net.d/00-mesh.conflist', await chained('first'));
  });
  await lab.apply(pod('later', `${registry.strict}/app:1`));
  await Promise.all([runs('later'), runs('private')]);
  expect(await worker().run(`cat ${FILES}/seen`)).toContain('chained later\nfirst later');
});

test('the usual socket answers, and cAdvisor knows containers and images', async () => {
  const ctr = 'ctr --address /run/containerd/containerd.sock --namespace k8s.io images list --quiet';
  expect(await patiently(() => worker().run(ctr))).toContain(`${registry.strict}/app:1`);
  await patiently(async () => {
    const series = await lab.kubectl('get --raw /api/v1/nodes/worker2/proxy/metrics/cadvisor');
    expect(/container="private".*image="[^"]+\/app:1"/.test(series)).toBe(true);
  });
});

test('no password is shown', async () => {
  const shown = await worker().run(`journalctl --all; holdfast status --json || true; holdfast events --json
    cat /etc/systemd/system/holdfast*.service /var/lib/holdfast/*.json`);
  expect(shown).toContain(registry.strict);
  expect(shown.match(/.*(first.{1,4}pass.{1,4}word|second-pass-word).*/g)).toBeNull();
});

test('taken out again, they leave no key or login behind', async () => {
  await lab.kubectl('delete pods --selector=story=pulling --wait=false');
  await lab.kubectl('delete runtimeclass second');
  const { plugins, ...rest } = await worker().json<{ plugins: object[] }>(['cat', CONFLIST]);
  await replace(CONFLIST, JSON.stringify({ ...rest, plugins: plugins.slice(0, -1) }));
  await restarting(() =>
    worker().run(`rm -r /etc/holdfast/config.d/pulling.yaml /etc/cni/net.d/00-mesh.conflist
      rm -r /etc/containerd/conf.d/second.toml /etc/containerd/certs.d/usual.example; systemctl reload holdfast`),
  );
  await patiently(() => worker().run(`! grep -rE 'PRIVATE KEY|${SECOND}' /var/lib/holdfast/programs/containerd`));
  await Promise.all([worker().run(`rm -r ${FILES} /opt/cni/bin/mesh`), registry.stop()]);
  await patiently(() => worker().run('holdfast status'));
});
