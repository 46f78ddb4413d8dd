import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { afterAll, expect, test } from 'vitest';
import { runCommand } from '../../base/command.ts';
import { parseConfig } from '../../runtime/config/load.ts';
import { loadRegistries } from './files.ts';
import { readHostFile } from './host-files.ts';
import { registrySettings } from './hosts.ts';
import { judgeFolder, whyUnread } from './usual-folder.ts';

const folder = await mkdtemp(join(tmpdir(), 'registries-'));
afterAll(() => rm(folder, { recursive: true }));

async function selfSigned(name: string): Promise<{ certificate: string; key: string }> {
  const [certificate, key] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
  const kind = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'];
  await runCommand(['openssl', 'req', '-x509', ...kind, '-subj', `/CN=${name}`, '-keyout', key, '-out', certificate]);
  return { certificate, key };
}

const [one, other] = await Promise.all([selfSigned('one'), selfSigned('other')]);
const password = join(folder, 'password');
await writeFile(password, 'open sesame\n');

async function settingsOf(text: string, given = '') {
  const { registries, faults } = loadRegistries(await parseConfig(text, 'config.yaml'));
  const { section, files } = registrySettings(registries, given);
  const fileOf = (end: string): string | undefined => Object.entries(files).find(([path]) => path.endsWith(end))?.[1];
  return { section, files, faults, fileOf, hosts: (name: string) => parse(fileOf(`/${name}/hosts.toml`) ?? '') };
}

test("mirrors keep their order, a path is the API's root, and release 0.1's paths mean what they did", async () => {
  const { hosts } = await settingsOf(`
registries:
  Index.Docker.io: { mirrors: [z.example/v2/cache/, "http://a.example:80/", plain.example:5000, b.example/v2] }
  plain.example:5000: { plainHttp: true }
registryMirrors:
  docker.io: https://old.example/cache`);
  const overrides = Object.entries(hosts('docker.io').host as object).map(([url, each]) => [url, each.override_path]);
  expect(overrides).toEqual([
    ['https://z.example/v2/cache', true],
    ['http://a.example', undefined],
    ['http://plain.example:5000', undefined],
    ['https://b.example', undefined],
    ['https://old.example/cache/v2', true],
  ]);
  expect(hosts('plain.example:5000')).toEqual({ server: 'http://plain.example:5000', host: {} });
});

test('a login, a client certificate and a waiver stay with their own host; an authority is shared', async () => {
  const { section, hosts, files, fileOf } = await settingsOf(`
registries:
  docker.io:
    mirrors: [stranger.example, friend.example]
    caFile: ${one.certificate}
    certFile: ${one.certificate}
    keyFile: ${one.key}
    insecureSkipVerify: true
    username: hub
    passwordFile: ${password}
  friend.example:443: { caFile: ${other.certificate}, username: friend, passwordFile: ${password} }`);
  const auth = (username: string) => ({ auth: { username, password: 'open sesame' } });
  expect(section.configs).toEqual({
    'registry-1.docker.io': auth('hub'),
    'friend.example': auth('friend'),
    'friend.example:443': auth('friend'),
  });
  const capabilities = ['pull', 'resolve'];
  expect(hosts('docker.io')).toEqual({
    server: 'https://registry-1.docker.io',
    ca: 'server-ca.pem',
    client: 'server-client.pem',
    skip_verify: true,
    host: {
      'https://stranger.example': { capabilities, ca: 'mirror1-ca.pem' },
      'https://friend.example': { capabilities, ca: 'mirror2-ca.pem' },
    },
  });
  expect(fileOf('mirror1-ca.pem')).toBe(fileOf('docker.io/server-ca.pem'));
  expect(fileOf('mirror2-ca.pem')).not.toBe(fileOf('mirror1-ca.pem'));
  expect(JSON.stringify(files)).not.toContain('sesame');
});

test("the operator's folders come between the named registries and _default, whose mirrors the others inherit", async () => {
  const { section, hosts } = await settingsOf(
    'registries: {"*": {mirrors: all.example}, a.example: {plainHttp: true}, b.example: {mirrors: []}}',
    '/mine',
  );
  expect(section.config_path).toMatch(/^[^:]+\/named:\/mine:\/etc\/containerd\/certs\.d:[^:]+\/others$/);
  expect(hosts('a.example').host).toHaveProperty(['https://all.example']);
  expect(hosts('b.example').host).toEqual({});
});

test.each([
  ['no line end', Buffer.from('pä"ss ')],
  ['line ends', Buffer.from('pä"ss \n\n')],
  ['a mark and CRLF', Buffer.from('\ufeffpä"ss \r\n')],
  ['UTF-16', Buffer.from('\ufeffpä"ss \r\n', 'utf16le')],
  ['big-endian UTF-16', Buffer.from('\ufeffpä"ss \n', 'utf16le').swap16()],
])('a password file with %s', async (name, bytes) => {
  await writeFile(join(folder, name), bytes);
  const { section } = await settingsOf(`registries: {a.example: {username: u, passwordFile: "${join(folder, name)}"}}`);
  expect(section.configs).toEqual({ 'a.example': { auth: { username: 'u', password: 'pä"ss' } } });
});

test('a file that is of no use is named and left out, and the rest stands', async () => {
  const { faults, hosts, section } = await settingsOf(`
registries:
  a.example: { mirrors: m.example, caFile: ${password}, certFile: ${one.certificate}, keyFile: ${other.key}, username: u, passwordFile: ${folder}/none }`);
  expect(faults).toEqual([
    `${password}, the caFile of a.example, holds no certificate in PEM`,
    `${other.key}, the keyFile of a.example, holds a key that is not the certificate's`,
    expect.stringContaining(`${folder}/none, the passwordFile of a.example, cannot be read`),
  ]);
  expect(hosts('a.example')).toEqual({ host: { 'https://m.example': { capabilities: ['pull', 'resolve'] } } });
  expect(section.configs).toBeUndefined();
  expect(readHostFile('/dev/zero').fault).toBe('is not a plain file');
});

test.each([
  ['a.example: {username: u}', /without passwordFile/],
  ['a.example: {username: u, password: sesame}', /unknown key "password"/],
  ['a.example: {username: u, passwordFile: sesame}', /absolute path/],
  ['a.example: {mirrors: ["https://u:sesame@m.example"]}', /no login in it/],
  ['_default: {username: u, passwordFile: /p}', /every registry at once/],
  ['a.example/team: {}', /host of a registry/],
  ['docker.io: {mirrors: a}, index.docker.io: {mirrors: b}', /same registry as docker.io/],
])('%s is refused', async (entry, message) => {
  const error = await parseConfig(`registries: {${entry}}`, 'config.yaml').catch((caught: Error) => caught.message);
  expect(error).toMatch(message);
  expect(error).not.toContain('sesame');
});

test('what containerd would pass over in certs.d is named', async () => {
  const config = await parseConfig('registries: {"a.example:5000": {plainHttp: true}}', 'config.yaml');
  expect(whyUnread('b.example/ca.crt', config)).toBeUndefined();
  expect(whyUnread('a.example_5000_/ca.crt', config)).toContain('comes first');
  expect(whyUnread('ca.crt', config)).toContain("not in a registry's folder");
  const unread = (names: string[], hosts?: string) => judgeFolder(names, hosts).map(([name]) => name);
  expect(unread(['ca.crt', 'ca.pem', 'a.cert', 'a.key', 'b.key'])).toEqual(['ca.pem', 'b.key']);
  expect(unread(['ca.crt', 'more.crt', 'hosts.toml'], 'ca = "ca.crt"\n[host]')).toEqual(['more.crt']);
  expect(unread(['hosts.toml'], 'server = ')).toEqual(['hosts.toml']);
});

test('a password that is typed into the config is not shown, and the right key is', async () => {
  const text = 'registries: { "https://me:sesame@a.example": {}, b.example: { password: sesame } }';
  const { message } = await parseConfig(text, 'config.yaml').catch((error) => error);
  expect(message).toMatch(/registries.https:\/\/a.example must be[\s\S]*did you mean "passwordFile"/);
  expect(message).not.toContain('sesame');
});
