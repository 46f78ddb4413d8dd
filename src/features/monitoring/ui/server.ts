import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { BACKLOG, shareConnections } from '../../../base/connections.ts';
import { codeOf, Failure, messageOf } from '../../../base/errors.ts';
import { closeOnAbort } from '../../../runtime/routes/routing.ts';
import { ASSETS } from './assets.ts';

/** The inner HTML of one live part of the page. */
export interface Section {
  readonly id: string;
  readonly html: string;
  readonly digest: string;
}

export interface Question {
  readonly filter: string;
  /** The digests of the sections that the page has. */
  readonly has: readonly string[];
}

/** The sections that have changed, or why the page is out of date. Neither, while the nodes are first being asked. */
export interface Update {
  readonly sections?: readonly Section[] | undefined;
  readonly error?: string | undefined;
}

/** All that the page's server needs of a cluster. What goes in and comes out is plain JSON. */
export type Survey = (question: Question) => Promise<Update>;

export interface PageOptions {
  /** 0 takes any free port. */
  readonly port: number;
  readonly survey: Survey;
  /** The first part of the page's path. A random one by default. */
  readonly secret?: string | undefined;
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

/** Serves the read-only page on loopback until the signal aborts. */
export async function servePage(options: PageOptions): Promise<void> {
  const { port, survey, secret = randomBytes(18).toString('base64url'), signal, onListening } = options;

  const handle = (request: IncomingMessage, response: ServerResponse): void => {
    const reply = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
    };
    const [path = '', search] = (request.url ?? '').split('?');
    const [, given = '', name] = path.split('/');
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
      const query = new URLSearchParams(search);
      void survey({ filter: query.get('filter') ?? '', has: query.getAll('has') })
        .catch((error: unknown) => ({ error: messageOf(error) }))
        .then((update) => reply(200, JSON.stringify(update), 'application/json'));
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
  await closeOnAbort(server, signal);
}
