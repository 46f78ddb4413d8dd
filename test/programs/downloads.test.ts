import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { type AddressInfo, connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { type CommandResult, tryCommand } from '../../src/base/command.ts';
import { silent } from '../../src/base/progress.ts';
import { newKey, publicKeyOf } from '../../src/base/x509/keys.ts';
import { ensureComponents } from '../../src/features/components/store.ts';
import type { Versions } from '../../src/model/config/components.ts';
import { clientProfile } from '../../src/runtime/pki/profiles.ts';
import { selfSigned, sign } from '../../src/runtime/pki/sign.ts';
import { Unavailable } from '../../src/runtime/routes/call.ts';
import { hostArchitecture, PINNED } from '../../src/runtime/store/catalogue.ts';
import { HOLDFAST } from '../support/cli.ts';
import { layOutReleases, programContent, STAND_IN_PINS, STAND_INS } from '../support/releases.ts';

type Fault = (response: ServerResponse, request: IncomingMessage) => unknown;

const LOGIN = 'user:p%40ss';
const NO_VARIABLES = Object.fromEntries(
  ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy']
    .flatMap((name) => [name, name.toUpperCase()])
    .map((name) => [name, '']),
);
const servers: Server[] = [];
let scratch: string;
let store: string;
let authorityFile: string;
let releases: Map<string, string | Buffer>;
/** Each is a host and port on loopback. */
let hosts: Record<'plain' | 'secure' | 'proxy' | 'secureProxy', string>;
let served: string[];
let proxied: string[];
let faults: [RegExp, Fault][];

const serveReleases: RequestListener = (request, response) => {
  const path = new URL(request.url ?? '', 'http://any').pathname;
  served.push(path);
  const [, fault] = faults.find(([pattern]) => pattern.test(path)) ?? [];
  if (fault) {
    fault(response, request);
  } else {
    response.writeHead(releases.has(path) ? 200 : 404).end(releases.get(path));
  }
};

/** Lets through only those who log in, and only to this test's servers. */
function asProxy(server: Server): Server {
  const admits = ({ headers }: IncomingMessage): boolean =>
    headers['proxy-authorization'] === `Basic ${btoa(decodeURIComponent(LOGIN))}`;
  server.on('request', (request, response) => {
    proxied.push(request.url ?? '');
    return admits(request) ? serveReleases(request, response) : response.writeHead(407).end();
  });
  return server.on('connect', (request: IncomingMessage, socket: Duplex) => {
    proxied.push(request.url ?? '');
    if (!admits(request) || request.url !== hosts.secure) {
      socket.on('error', () => socket.destroy()).end('HTTP/1.1 407 Log in\r\n\r\n');
      return;
    }
    const onward = connect(Number(hosts.secure.split(':')[1]), '127.0.0.1');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket
      .on('error', () => onward.destroy())
      .pipe(onward.on('error', () => socket.destroy()))
      .pipe(socket);
  });
}

async function listen(server: Server): Promise<string> {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

interface Way {
  readonly mirror?: string;
  readonly env?: Record<string, string>;
  readonly config?: object;
  readonly prefix?: string[];
}

/** Fetches runc, which is all that the store lacks. */
function fetch({ mirror = `https://${hosts.secure}`, env, config = {}, prefix = [] }: Way): Promise<CommandResult> {
  const args = ['components', 'fetch', ...STAND_IN_PINS, '--mirror', mirror, '--store', store, '--config', '-'];
  const input = JSON.stringify(config);
  return tryCommand([...prefix, process.execPath, HOLDFAST, ...args], { env: { ...NO_VARIABLES, ...env }, input });
}

function ensure(versions: Partial<Versions> = {}): Promise<Versions> {
  const settings = { mirror: `http://${hosts.plain}`, versions: { ...STAND_INS, ...versions } };
  return ensureComponents(settings, { progress: silent, store, proxy: { noProxy: ['127.0.0.1'] } });
}

async function expectRunc(): Promise<void> {
  const content = await readFile(join(store, 'runc', STAND_INS.runc, 'bin/runc'), 'utf8');
  expect(content).toBe(programContent('runc', hostArchitecture()));
}

beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), 'holdfast-downloads-'));
  [store, authorityFile] = [join(scratch, 'store'), join(scratch, 'ca.crt')];
  releases = new Map([...(await layOutReleases(scratch, PINNED)), ...(await layOutReleases(scratch, STAND_INS))]);
  const [authority, key] = [selfSigned('company'), newKey()];
  const profile = { ...clientProfile('mirror'), usages: ['server'] as const, names: ['127.0.0.1'] };
  const cert = sign({ profile, publicKey: publicKeyOf(key), lifetime: 600_000 }, authority);
  await writeFile(authorityFile, authority.cert);
  hosts = {
    plain: await listen(createServer(serveReleases)),
    secure: await listen(createSecureServer({ cert, key }, serveReleases)),
    proxy: await listen(asProxy(createServer())),
    secureProxy: await listen(asProxy(createSecureServer({ cert, key }))),
  };
  [served, faults] = [[], []];
  expect(await fetch({ mirror: `http://${hosts.plain}` })).toMatchObject({ code: 0 });
});

beforeEach(async () => {
  await rm(join(store, 'runc'), { recursive: true, force: true });
  [served, proxied, faults] = [[], [], []];
});

afterAll(async () => {
  for (const server of servers) {
    server.close().closeAllConnections();
  }
  await rm(scratch, { recursive: true });
});

describe('a proxy', () => {
  const address = (): string => `http://${LOGIN}@${hosts.proxy}`;

  test.each<[string, () => Way]>([
    ['HTTPS_PROXY', () => ({ env: { HTTPS_PROXY: address() } })],
    ['http_proxy alone, with no scheme', () => ({ env: { http_proxy: `${LOGIN}@${hosts.proxy}` } })],
    ['ALL_PROXY, spoken to in TLS', () => ({ env: { ALL_PROXY: `https://${LOGIN}@${hosts.secureProxy}` } })],
    ['proxy.http alone', () => ({ config: { proxy: { http: address() } }, env: { NO_PROXY: '*' } })],
    [
      'proxy.http, for a plain mirror',
      () => ({ config: { proxy: { http: address() } }, mirror: `http://${hosts.plain}` }),
    ],
  ])('carries every request when it is named by %s', async (_, way) => {
    const { env, ...rest } = way();
    expect(await fetch({ ...rest, env: { ...env, NODE_EXTRA_CA_CERTS: authorityFile } })).toMatchObject({ code: 0 });
    await expectRunc();
    expect(proxied).toHaveLength(served.length);
  });

  test('is passed by for what NO_PROXY names', async () => {
    await fetch({
      env: { HTTPS_PROXY: address(), NO_PROXY: 'example.org, 127.0.0.0/8', SSL_CERT_FILE: authorityFile },
    });
    await expectRunc();
    expect(proxied).toEqual([]);
  });

  test('that refuses the login is named, and the password is not', async () => {
    const { code, stderr } = await fetch({ env: { HTTPS_PROXY: `http://user:100%wrong@${hosts.proxy}` } });
    expect(stderr).toMatch(/the proxy 127.* answered 407\n.*wants a login/);
    expect(stderr).not.toContain('wrong');
    expect(code).toBe(1);
  });
});

describe('a private authority', () => {
  test('is refused while the host does not trust it, through a proxy too', async () => {
    for (const HTTPS_PROXY of ['', `http://${LOGIN}@${hosts.proxy}`]) {
      const result = await fetch({ env: { HTTPS_PROXY } });
      expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('update-ca-certificates') });
    }
    expect(served).toEqual([]);
  });

  test("is trusted once it is in the host's bundle, with no variable set", async () => {
    const bind = 'mount --bind "$0" /etc/ssl/certs/ca-certificates.crt && exec env -i PATH="$PATH" "$@"';
    expect(await fetch({ prefix: ['unshare', '--mount', 'sh', '-c', bind, authorityFile] })).toMatchObject({ code: 0 });
    await expectRunc();
  });
});

describe('a bad download', () => {
  const PROGRAM = /runc\.a\w+64$/;
  const page: Fault = (response) => response.end('\ufeff\n<!DOCTYPE html><title>Sign in</title>');
  const cut: Fault = (response) =>
    response.writeHead(200, { 'content-length': 99 }).write('half', () => response.destroy());

  test.each<[string, RegExp, Fault, RegExp]>([
    ['cut short', PROGRAM, cut, /runc\.\w+: the connection was cut short/],
    ['with a wrong digest', PROGRAM, (response) => response.end('other'), /runc\.\w+: its checksum is \w{64}, and/],
    ['that is a login page', PROGRAM, page, /runc\.\w+64: a web page came in its place/],
    ['whose checksum list is a login page', /sha256sum$/, page, /runc\.sha256sum: a web page came in its place/],
    ['that a portal stops', PROGRAM, (response) => response.writeHead(511).end(), /the network asks for a login/],
  ])('%s is refused by name, and leaves the store as it was', async (_, pattern, fault, message) => {
    const before = await readdir(store, { recursive: true });
    faults = [[pattern, fault]];
    const refused = ensure();
    await expect(refused).rejects.toThrow(message);
    // A roll-out tries again only after what may pass.
    expect((await refused.catch((error) => error)) instanceof Unavailable).toBe(fault === cut);
    expect(await readdir(store, { recursive: true })).toEqual(before);
  });

  test('of a default version is found out though the mirror publishes a checksum to match', async () => {
    await ensure();
    const before = await readdir(store, { recursive: true });
    await expect(ensure({ runc: PINNED.runc })).rejects.toThrow(/runc\.\w+: its checksum is/);
    await expect(ensure({ pause: PINNED.pause })).rejects.toThrow('does not match its digest');
    expect(await readdir(store, { recursive: true })).toEqual(before);
  });

  test('goes on from each cut, for as long as it gets further', async () => {
    const content = programContent('runc', hostArchitecture());
    const asked: number[] = [];
    const threeBytes: Fault = (response, { headers }) => {
      const from = Number(/\d+/.exec(headers.range ?? '0')?.[0]);
      asked.push(from);
      response.writeHead(from > 0 ? 206 : 200, { 'content-length': content.length - from });
      response.write(content.slice(from, from + 3), () => response.socket?.end());
    };
    faults = [[PROGRAM, threeBytes]];
    await ensure();
    await expectRunc();
    expect(asked).toEqual([0, 3, 6, 9, 12]);
  });
});
