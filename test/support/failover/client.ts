// Runs inside a lab node. On each given route it writes and reads back a ConfigMap ten times a second, over one HTTP/2
// connection as Kubernetes clients do. A route is a loopback port and the server on which its connection starts.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type ClientHttp2Session, connect } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { monotonic, SECOND, sleep } from '../../../src/base/time.ts';
import { pkiFiles } from '../../../src/runtime/pki/files.ts';

export interface Route {
  readonly port: number;
  readonly server: string;
}

export interface ClientResult {
  /** The longest time between two successes, in milliseconds. */
  readonly gap: number;
  /** The ConfigMaps whose creation was acknowledged. */
  readonly written: readonly string[];
}

const COLLECTION = '/api/v1/namespaces/default/configmaps';
const [victim = '', leafFile = '', readyFile = '', routesText = ''] = process.argv.slice(2);
const routes = JSON.parse(routesText) as Route[];
const pem = readFileSync(leafFile);
const tls = { ca: readFileSync(pkiFiles.authority('cluster')), cert: pem, key: pem };

function open(port: number): ClientHttp2Session {
  return connect(`https://127.0.0.1:${port}`, tls).on('error', () => {});
}

/** Holds connections open until the balancer, which goes by load, leads one to the server. */
async function openOn({ port, server }: Route): Promise<ClientHttp2Session> {
  const others: ClientHttp2Session[] = [];
  while (others.length < 100) {
    const session = open(port);
    const [, socket] = (await once(session, 'connect')) as [unknown, TLSSocket];
    if (socket.getPeerCertificate().subjectaltname?.includes(`DNS:${server},`)) {
      for (const other of others) {
        other.destroy();
      }
      return session;
    }
    others.push(session);
    await sleep(others.length * 2);
  }
  throw new Error(`port ${port} never led to ${server}`);
}

/** The status, or 0 if there was none within a second. */
function call(session: ClientHttp2Session, path: string, body?: object): Promise<number> {
  return new Promise<number>((resolve) => {
    const headers = { ':method': body ? 'POST' : 'GET', ':path': path, 'content-type': 'application/json' };
    const request = session.request(headers, { endStream: false });
    setTimeout(() => {
      resolve(0);
      request.destroy();
    }, SECOND);
    request.on('response', (answer) => resolve(answer[':status'] ?? 0)).on('error', () => resolve(0));
    request.end(body && JSON.stringify(body)).resume();
  }).catch(() => 0);
}

const onVictim = new Set(routes.filter(({ server }) => server === victim));

/** Goes on until it has succeeded ten times after every route has left the victim. */
async function work(route: Route, first: ClientHttp2Session): Promise<ClientResult> {
  const written: string[] = [];
  const end = monotonic() + 30 * SECOND;
  let session = first;
  let lastSuccess = monotonic();
  let gap = 0;
  let afterMove = 0;
  const attempt = async (name: string, on: ClientHttp2Session): Promise<void> => {
    if ((await call(on, COLLECTION, { metadata: { name } })) !== 201) {
      return;
    }
    written.push(name);
    if ((await call(on, `${COLLECTION}/${name}`)) !== 200) {
      return;
    }
    gap = Math.max(gap, monotonic() - lastSuccess);
    lastSuccess = monotonic();
    if (on !== first) {
      onVictim.delete(route);
    }
    afterMove += onVictim.size === 0 ? 1 : 0;
  };
  while (afterMove < 10 && monotonic() < end) {
    session = session.closed || session.destroyed ? open(route.port) : session;
    void attempt(`write-${route.port}-${route.server}-${Date.now()}`, session);
    await sleep(100);
  }
  return { gap: Math.round(Math.max(gap, monotonic() - lastSuccess)), written };
}

const opened = await Promise.all(routes.map(async (route) => ({ route, session: await openOn(route) })));
const results = Promise.all(opened.map(({ route, session }) => work(route, session)));
writeFileSync(readyFile, '');
process.stdout.write(JSON.stringify(await results), () => process.exit());
