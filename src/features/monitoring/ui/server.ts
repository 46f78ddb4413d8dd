import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { BACKLOG, shareConnections } from '../../../base/connections.ts';
import { codeOf, Failure } from '../../../base/errors.ts';
import { loop, Trigger } from '../../../base/tasks.ts';
import { HOUR, SECOND } from '../../../base/time.ts';
import { ASSETS } from './assets.ts';
import { renderSections } from './page.ts';
import type { ClusterView } from './survey.ts';

export interface PageOptions {
  /** 0 takes any free port. */
  readonly port: number;
  readonly survey: () => Promise<ClusterView>;
  readonly signal: AbortSignal;
  /** Told the page's address, secret included, once it is served. */
  readonly onListening: (url: string) => void;
}

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'",
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** Any port will do, since an SSH tunnel may have another at its near end. The name is what stops DNS rebinding. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

function isSame(one: string, other: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(one), digest(other));
}

/** Each round asks every node, so a large cluster is asked less often. */
function pauseAfter({ nodes }: ClusterView): number {
  return Math.max(SECOND, nodes.length * 20);
}

/** Serves the read-only page on loopback until the signal aborts. The nodes are asked only while someone looks. */
export async function servePage({ port, survey, signal, onListening }: PageOptions): Promise<void> {
  const secret = randomBytes(18).toString('base64url');
  /** Each open page, with the sections that it has been sent. */
  const viewers = new Map<ServerResponse, Record<string, string>>();
  const arrival = new Trigger();

  const handle = (request: IncomingMessage, response: ServerResponse): void => {
    const reply = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
    };
    const [, given = '', name] = (request.url ?? '').split('?')[0]?.split('/') ?? [];
    const asset = ASSETS.get(name ?? '');
    if (!LOOPBACK_HOST.test(request.headers.host ?? '')) {
      reply(403, 'This page is served only under the name 127.0.0.1 or localhost.\n');
    } else if (!isSame(given, secret)) {
      reply(403, 'Use the whole address that "holdfast ui" printed. It is new at each run.\n');
    } else if (request.method !== 'GET') {
      reply(405, 'This page is read-only.\n');
    } else if (name === undefined) {
      response.writeHead(302, { ...HEADERS, location: `/${secret}/` }).end();
    } else if (name === 'updates') {
      response.writeHead(200, { ...HEADERS, 'content-type': 'text/event-stream' }).flushHeaders();
      viewers.set(response, {});
      response.once('close', () => viewers.delete(response));
      arrival.fire();
    } else {
      reply(asset ? 200 : 404, asset?.body ?? 'There is no such page.\n', asset?.type);
    }
  };

  const server = createServer(handle).listen(port, '127.0.0.1', BACKLOG);
  shareConnections(server, { total: 512, each: 128 });
  await once(server, 'listening').catch((cause: unknown) => {
    const taken = new Failure(`port ${port} is taken`, { cause, fix: 'Choose another with --port.' });
    throw codeOf(cause) === 'EADDRINUSE' ? taken : cause;
  });
  onListening(`http://127.0.0.1:${(server.address() as AddressInfo).port}/${secret}/`);

  await loop({ name: 'status page', interval: HOUR, on: [arrival] }, async () => {
    if (viewers.size === 0) {
      return HOUR;
    }
    const view = await survey().catch((error: unknown) => {
      // The pages say that they are out of date, and connect again by themselves.
      server.closeAllConnections();
      throw error;
    });
    const sections = renderSections(view);
    // A page that reads slowly misses rounds instead of filling our memory.
    for (const [response, sent] of [...viewers].filter(([viewer]) => !viewer.writableNeedDrain)) {
      const changed = Object.entries(sections).filter(([id, html]) => sent[id] !== html);
      response.write(`data: ${JSON.stringify(Object.fromEntries(changed))}\n\n`);
      viewers.set(response, sections);
    }
    return pauseAfter(view);
  })(signal);
  server.close();
  server.closeAllConnections();
}
