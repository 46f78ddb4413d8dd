// The built command line against the real routes and sessions, on loopback. Only the API and systemd are stood in for.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test } from 'vitest';
import { HOUR } from '../../src/base/time.ts';
import { newKey, publicKeyOf } from '../../src/base/x509/keys.ts';
import { serversExtension } from '../../src/features/certificates/kubeconfig/extension.ts';
import { attend } from '../../src/features/remote/client/attend.ts';
import { Channel } from '../../src/features/remote/client/channel.ts';
import { Cluster } from '../../src/features/remote/client/cluster.ts';
import { readContext } from '../../src/features/remote/client/kubeconfig.ts';
import { remotePart } from '../../src/features/remote/part.ts';
import { packageRoot } from '../../src/lab/layout.ts';
import { ports } from '../../src/model/ports.ts';
import { ANY_SERVER, clientProfile, type Profile } from '../../src/runtime/pki/profiles.ts';
import { selfSigned, sign } from '../../src/runtime/pki/sign.ts';
import { dispatcher } from '../../src/runtime/routes/peer-server.ts';
import { holdfast } from '../support/cli.ts';
import { eventually } from '../support/eventually.ts';

const [SERVER, NOBODY] = ['127.0.19.1', '127.0.19.2'];
const home = await mkdtemp(join(tmpdir(), 'remote-'));
const sessions = join(home, 's');
const authority = selfSigned('cluster');
const base64 = (text: string): string => Buffer.from(text).toString('base64');
process.env.XDG_CACHE_HOME = join(home, 'cache');

function leaf(profile: Profile): { cert: string; key: string } {
  const key = newKey();
  return { key, cert: sign({ profile, publicKey: publicKeyOf(key), lifetime: HOUR }, authority) };
}

const member = { name: 'server1', role: 'server', address: SERVER };
const node = { node: { value: member }, members: { list: [member], servers: [member], find: () => undefined } };
const part = remotePart(
  node as never,
  {
    authority: async () => authority.cert,
    revokedGroups: async () => [],
    reviewToken: async (token) => ({ username: token }),
    mayDoAnything: async ({ username }) => username === 'ada',
  },
  {
    folder: sessions,
    async launch(folder) {
      mkdirSync(folder, { recursive: true });
      const runner = spawn(process.execPath, [join(packageRoot(), 'dist/session.js'), folder], { stdio: 'inherit' });
      runner.on('exit', () => rmSync(folder, { recursive: true }));
    },
  },
);
const dispatch = dispatcher({ ...node, parts: [part] } as never, part.handlers ?? []);
/** Of the requests to come, by their number from now: those whose answers are lost. */
let losing: number[] = [];
const tls = { ...leaf({ ...clientProfile('server1'), usages: ['server'], names: [ANY_SERVER] }), requestCert: true };
const daemon = createServer({ ...tls, rejectUnauthorized: false }, (request, response) => {
  losing = losing.map((each) => each - 1);
  if (losing.includes(0)) {
    response.end = () => response.destroy();
  }
  dispatch(request, response);
}).listen(ports.daemon, SERVER);
await once(daemon, 'listening');

// A session whose opening was never answered ends by itself, after 15 s.
afterEach(() => eventually(async () => expect(await readdir(sessions).catch(() => [])).toEqual([])), 40_000);
afterAll(async () => {
  daemon.close().closeAllConnections();
  await rm(home, { recursive: true });
});

const run = (args: string[], env = {}, input = '') =>
  holdfast(args, { cwd: home, input, env: { HOME: home, KUBECONFIG: '', ...env } });

/** Its address is one that nobody holds. */
async function kubeconfig(name: string, user: object, cluster: object = {}): Promise<string> {
  const known = { 'certificate-authority-data': base64(authority.cert), extensions: [serversExtension([SERVER])] };
  const config = {
    clusters: [{ name: 'edge', cluster: { server: `https://${NOBODY}:6443`, ...known, ...cluster } }],
    users: [{ name: 'me', user }],
    contexts: [{ name: 'edge', context: { cluster: 'edge', user: 'me' } }],
    'current-context': 'edge',
  };
  await writeFile(join(home, name), JSON.stringify(config));
  return join(home, name);
}

const { cert, key } = leaf(clientProfile('ada'));
const ada = await kubeconfig('ada', { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) });
const manifest = (name: string): string =>
  `apiVersion: holdfast.dev/v1\nkind: MachineConfig\nmetadata: {name: ${name}, labels: {holdfast.dev/role: worker}}\nspec: {files: [{path: /etc/${name}, contents: x}]}\n`;
/** It fails in the same way on any host, and only once it has come as far as a node. */
const REACHES = ['--node', 'nowhere', 'members'];
const REACHED = 'there is no node "nowhere"';

test('files, folders and standard input give what they give on the node, though answers are lost on the way', async () => {
  await mkdir(join(home, 'more'));
  await writeFile(join(home, 'more/b.yaml'), `\ufeff${manifest('b')}${'# padding\r\n'.repeat(50_000)}`, 'utf16le');
  const words = ['apply', '--dry-run', '--json', '-f', 'more', '-'];
  const here = await run(words, {}, manifest('a'));
  expect(here.code, here.stderr).toBe(0);
  losing = [2, 6, 9, 12];
  expect(await run(['--kubeconfig', ada, ...words], {}, manifest('a'))).toEqual(here);
});

test("a mistake is told with this machine's file name, and the exit code comes through", async () => {
  await writeFile(join(home, 'bad one.yaml'), manifest('a').replace('files', 'fils'));
  const result = await run(['apply', '-f', 'bad one.yaml', '--dry-run', '--kubeconfig', ada]);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('bad one.yaml:4:') });
});

test('an archive lands here, and replaces nothing else', async () => {
  const made = await run(['--kubeconfig', ada, 'bundle', '--since', '1s', '--json']);
  const { file, bytes } = JSON.parse(made.stdout);
  expect(await stat(join(home, file))).toMatchObject({ size: bytes, mode: 0o100600 });
  expect(await run(['--kubeconfig', ada, 'bundle', '-o', 'ada'])).toMatchObject({ code: 2 });
});

test.each([
  [['config', 'check'], 'does not run "holdfast config check"'],
  [['apply', '--dry-run', `--filename=${ada}`], 'did not come with the command'],
  [['bundle', `--output=${home}`], 'did not come with the command'],
  [['token', 'create'], 'may only look'],
])('the node itself refuses %j', async (words, why) => {
  const cluster = new Cluster(await readContext([ada]));
  const channel = await Channel.open(cluster, await cluster.findServer());
  const said: string[] = [];
  void channel.send({ kind: 'order', words, files: [], looksOnly: true });
  expect(await attend(channel, { onLine: (_, line) => void said.push(line) })).toBeGreaterThan(0);
  expect(said.join()).toContain(why);
});

test('KUBECONFIG is merged as kubectl merges it, with paths from each file, and comes before the home folder', async () => {
  await mkdir(join(home, '.kube'));
  await kubeconfig('.kube/config', { token: 'bob' });
  await writeFile(join(home, '.kube/token'), 'ada\n');
  await writeFile(join(home, '.kube/first'), 'clusters: null\nusers:\n- {name: me, user: {tokenFile: token}}\n');
  expect((await run(['members'])).stderr).toContain('bob is not an admin');
  expect((await run(REACHES, { KUBECONFIG: 'missing::.kube/first:.kube/config' })).stderr).toContain(REACHED);
  await rm(join(home, '.kube'), { recursive: true });
});

test('a credential plugin is run, and servers are remembered for a kubeconfig that lists none', async () => {
  const script = `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" > info\necho '{"status":{"token":"'$1$REST'"}}'`;
  await writeFile(join(home, 'plugin'), script, { mode: 0o755 });
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: './plugin',
    args: ['a'],
    env: [{ name: 'REST', value: 'da' }],
  };
  const words = ['--kubeconfig', await kubeconfig('exec', { exec }, { extensions: null }), ...REACHES];
  await run(['--kubeconfig', ada, ...REACHES]);
  expect((await run(words)).stderr).toContain(REACHED);
  expect(JSON.parse(await readFile(join(home, 'info'), 'utf8'))).toMatchObject({ kind: 'ExecCredential' });
  expect((await run(words, { XDG_CACHE_HOME: join(home, 'empty') })).stderr).toContain(
    `${NOBODY}:6440: nothing is listening`,
  );
});

test("another kind of cluster's kubeconfig does not keep a dry run or a bundle from running here", async () => {
  const foreign = { 'certificate-authority-data': base64(selfSigned('kind').cert), extensions: [] };
  const env = { KUBECONFIG: await kubeconfig('kind', { token: 'x' }, foreign) };
  const result = await run(['apply', '--dry-run', '-f', '-'], env, manifest('a'));
  expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('this runs here') });
  expect((await run(['bundle', '-o', 'ada'], env)).stderr).toContain('is not a holdfast bundle');
});

test.each([
  [['status'], 1, '--kubeconfig FILE'],
  [['--kubeconfig', '', 'status'], 2, 'It is empty'],
  [['--kubeconfig', 'missing', 'status'], 2, 'cannot read missing'],
  [['--node', 'worker1', 'status'], 2, '--node needs a kubeconfig'],
  [['--kubeconfig', ada, '--context', 'egde', 'status'], 2, 'It has edge.'],
  [['--kubeconfig', ada, 'kubeconfig'], 2, 'only on the machine where it is typed'],
  [['--kubeconfig', ada, 'rollout', 'undo', '--local'], 2, 'Name it with --node'],
  [['--kubeconfig', await kubeconfig('as', { token: 'ada', as: 'bob' }), 'status'], 2, 'cannot honour'],
  [['--kubeconfig', await kubeconfig('odd', { token: ['ada'] }), 'status'], 2, 'odd:1:'],
  [
    [
      '--kubeconfig',
      await kubeconfig('other', { token: 'ada' }, { 'certificate-authority-data': base64(selfSigned('x').cert) }),
      'status',
    ],
    1,
    'not trusted',
  ],
])('%j is refused in plain words', async (words, code, why) => {
  const result = await run(words);
  expect(result).toMatchObject({ code, stderr: expect.stringContaining(why) });
  expect(result.stderr).not.toContain('holdfast init');
});
