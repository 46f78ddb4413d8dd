import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import { codeOf, Failure, messageOf } from '../errors.ts';
import { MiB, readLimited, TooLarge } from '../input.ts';
import { remembering } from '../remember.ts';
import { SECOND, withDeadline } from '../time.ts';

export interface Tls {
  readonly ca: string | Buffer;
  readonly cert?: string | Buffer | undefined;
  readonly key?: string | Buffer | undefined;
  /** The name that the peer's certificate must carry, when it is not the URL's host. */
  readonly servername?: string | undefined;
}

export type Target = { readonly url: string | URL } | { readonly socketPath: string; readonly path: string };

export type RequestOptions = Target & {
  readonly method?: string | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: string | Uint8Array | undefined;
  readonly tls?: Tls | undefined;
  /** Without one, the connection serves this request alone. */
  readonly agent?: http.Agent | undefined;
  /** For the whole exchange; for `stream`, until the headers arrive. 30 seconds by default. */
  readonly timeout?: number | undefined;
  /** The largest body that `request` takes, in bytes. 16 MiB by default. */
  readonly limit?: number | undefined;
  readonly signal?: AbortSignal | undefined;
};

export interface Response<Body = Buffer> {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Body;
}

/** The peer gave no answer, or only part of one. `code` is the system's, such as ECONNREFUSED. */
export class ConnectionError extends Failure {
  readonly code: string | undefined;

  constructor(peer: string, cause: unknown) {
    const code = codeOf(cause);
    super(`cannot talk to ${peer}: ${REASONS[code ?? ''] ?? messageOf(cause)}`, { cause });
    this.code = code;
  }
}

const REASONS: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'nothing is listening there',
  ECONNRESET: 'it closed the connection',
  EPIPE: 'it closed the connection',
  ENOENT: 'the socket does not exist',
  EACCES: 'permission denied',
  EHOSTUNREACH: 'the host cannot be reached',
  ENETUNREACH: 'there is no route to it',
  ETIMEDOUT: 'it does not answer',
  ENOTFOUND: 'the name does not resolve',
  EAI_AGAIN: 'the name server does not answer',
  CERT_HAS_EXPIRED: "its certificate has expired, or this host's clock is ahead",
  CERT_NOT_YET_VALID: "its certificate is not valid yet, or this host's clock is behind",
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: 'its certificate comes from an authority that is not trusted here',
  SELF_SIGNED_CERT_IN_CHAIN: 'its certificate comes from an authority that is not trusted here',
  DEPTH_ZERO_SELF_SIGNED_CERT: 'its certificate is self-signed',
};

const DEFAULT_TIMEOUT = 30 * SECOND;

/** One exchange. Any status is a result; only the lack of a whole answer is an error. */
export function request(options: RequestOptions): Promise<Response> {
  const peer = peerOf(options);
  const deadline = { what: `the request to ${peer}`, timeout: options.timeout ?? DEFAULT_TIMEOUT };
  return withDeadline({ ...deadline, signal: options.signal }, async (signal) => {
    const message = await send(options, signal);
    try {
      const body = await readLimited(message, options.limit ?? 16 * MiB, `the answer from ${peer}`);
      return { status: message.statusCode ?? 0, headers: message.headers, body };
    } catch (error) {
      // A large answer is the peer's fault, not bad input from the user.
      throw error instanceof TooLarge ? new Failure(error.message) : new ConnectionError(peer, error);
    }
  });
}

export type StreamOptions = RequestOptions & {
  /** The body fails with ETIMEDOUT after this long without a byte. One minute by default; 0 waits for ever. */
  readonly idleTimeout?: number | undefined;
};

/** Gives the body as it arrives. Read it to its end, break out of the loop, or abort the signal. */
export async function stream(options: StreamOptions): Promise<Response<AsyncIterable<Buffer>>> {
  const { signal, timeout = DEFAULT_TIMEOUT, idleTimeout = 60 * SECOND } = options;
  const peer = peerOf(options);
  const message = await withDeadline({ what: `the request to ${peer}`, timeout, signal }, (untilHeaders) =>
    send(options, untilHeaders),
  );
  const abort = (): void => void message.destroy();
  signal?.addEventListener('abort', abort, { once: true });
  message.once('close', () => signal?.removeEventListener('abort', abort));
  if (signal?.aborted) {
    abort();
  }
  if (!message.complete) {
    message.setTimeout(idleTimeout, () => message.destroy(Object.assign(new Error('idle'), { code: 'ETIMEDOUT' })));
  }
  async function* body(): AsyncIterable<Buffer> {
    try {
      yield* message;
    } catch (error) {
      throw signal?.aborted ? signal.reason : new ConnectionError(peer, error);
    }
  }
  return { status: message.statusCode ?? 0, headers: message.headers, body: body() };
}

/** Splits a body into its non-empty lines, and refuses a line longer than the limit. */
export async function* lines(body: AsyncIterable<Buffer>, limit: number = 16 * MiB): AsyncIterable<string> {
  let parts: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    let start = 0;
    for (let end = chunk.indexOf(10); end !== -1; end = chunk.indexOf(10, start)) {
      const line = Buffer.concat([...parts, chunk.subarray(start, end)]).toString();
      parts = [];
      size = 0;
      start = end + 1;
      if (line !== '') {
        yield line;
      }
    }
    parts.push(chunk.subarray(start));
    size += chunk.length - start;
    if (size > limit) {
      throw new Failure(`a line of the answer is longer than the limit of ${limit} bytes`);
    }
  }
  if (size > 0) {
    yield Buffer.concat(parts).toString();
  }
}

/** The milliseconds that a Retry-After header asks for, up to `most`. It holds either seconds or a date. */
export function retryAfter(headers: IncomingHttpHeaders, most: number, now: number = Date.now()): number | undefined {
  const value = headers['retry-after']?.trim() ?? '';
  const asked = /^\d+$/.test(value) ? Number(value) * SECOND : Date.parse(value) - now;
  return Number.isNaN(asked) ? undefined : Math.max(0, Math.min(asked, most));
}

const contextOf = remembering(8, (json) => createSecureContext(JSON.parse(json)));

/** Node would parse the keys and certificates anew for each connection, which costs as much as the handshake. */
function secureContextFor({ ca, cert, key }: Tls): SecureContext {
  return contextOf(JSON.stringify({ ca: ca.toString(), cert: cert?.toString(), key: key?.toString() }));
}

function open(options: RequestOptions, settings: https.RequestOptions): http.ClientRequest {
  if (!('url' in options)) {
    return http.request({ ...settings, socketPath: options.socketPath, path: options.path });
  }
  if (new URL(options.url).protocol !== 'https:') {
    return http.request(options.url, settings);
  }
  // An agent tells its connections apart by the certificates, so those stay beside the context that is made of them.
  const secure = options.tls && { ...options.tls, secureContext: secureContextFor(options.tls) };
  return https.request(options.url, { ...settings, ...secure });
}

function peerOf(target: Target): string {
  return 'url' in target ? new URL(target.url).host : target.socketPath;
}

function send(options: RequestOptions, signal: AbortSignal): Promise<IncomingMessage> {
  const { method = 'GET', body, agent = false } = options;
  const length = body === undefined ? {} : { 'content-length': String(Buffer.byteLength(body)) };
  const settings = { method, headers: { ...options.headers, ...length }, agent };
  return new Promise((resolve, reject) => {
    const outgoing = open(options, settings);
    const abort = (): void => void outgoing.destroy(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    outgoing.once('close', () => signal.removeEventListener('abort', abort));
    outgoing.on('error', (error) => reject(new ConnectionError(peerOf(options), error)));
    outgoing.once('response', resolve);
    outgoing.end(body);
  });
}
