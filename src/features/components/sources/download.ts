import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { request as httpRequest, type IncomingMessage, type RequestOptions } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { isIP } from 'node:net';
import { basename } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { connect } from 'node:tls';
import { retryAfter } from '../../../base/clients/http.ts';
import { BadInput, codeOf, Failure, messageOf } from '../../../base/errors.ts';
import { MiB, readLimited } from '../../../base/input.ts';
import { retry } from '../../../base/retry.ts';
import { HOUR, SECOND, sleep } from '../../../base/time.ts';
import { VERSION } from '../../../model/version.ts';
import {
  basicCredentials,
  hostOf,
  openTunnel,
  ProxyRefused,
  proxyFor,
  proxyFromEnvironment,
  proxyHeaders,
} from './proxy.ts';
import type { SourceContext } from './source.ts';

const ATTEMPTS = 4;
const SILENCE_LIMIT = 30 * SECOND;
const REDIRECT_LIMIT = 10;
const FILE_LIMIT = 2048 * MiB;
const NETWORK_FIX = 'Check the network and HTTPS_PROXY. Without internet access, use "holdfast components bundle".';

/** A failure that another attempt would only repeat. */
class Final extends Failure {}

/** Fetches a small document whole. */
export function downloadBytes(address: string, context: SourceContext, accept = '*/*'): Promise<Buffer> {
  return withRetries(address, context, async () => readLimited(await get(address, accept, context), MiB, 'the answer'));
}

/** Fetches a file, and fails unless it has the given SHA-256. */
export function downloadFile(address: string, path: string, sha256: string, context: SourceContext): Promise<void> {
  return withRetries(address, context, async () => {
    const response = await get(address, '*/*', context);
    const total = Number(response.headers['content-length']);
    const hash = createHash('sha256');
    const count = async function* (chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
      let size = 0;
      for await (const chunk of chunks) {
        const before = Math.ceil(size / MiB);
        size += chunk.length;
        if (size > FILE_LIMIT || total > FILE_LIMIT) {
          throw new Final(`it is larger than the limit of ${FILE_LIMIT / MiB} MiB`);
        }
        if (Math.ceil(size / MiB) > before) {
          context.progress.detail(`${basename(path)}: ${before}${total ? ` of ${Math.ceil(total / MiB)}` : ''} MiB`);
        }
        hash.update(chunk);
        yield chunk;
      }
    };
    await pipeline(response, count, createWriteStream(path));
    const found = hash.digest('hex');
    if (found !== sha256) {
      throw new Failure(`its checksum is ${found}, and the published one is ${sha256}`, {
        fix: 'Nothing of it was installed. Look for a mirror or proxy that alters files.',
      });
    }
  });
}

async function withRetries<T>(address: string, context: SourceContext, attempt: () => Promise<T>): Promise<T> {
  // A mirror's address may hold a password.
  const { origin, pathname } = new URL(address);
  const describe = (error: unknown): string =>
    `cannot download ${origin}${pathname}: ${codeOf(error) === 'ECONNRESET' ? 'the connection was cut' : messageOf(error) || codeOf(error)}`;
  let failures = 0;
  const worthRepeating = (error: unknown): boolean =>
    ++failures < ATTEMPTS &&
    ![Final, BadInput, ProxyRefused].some((kind) => error instanceof kind) &&
    codeOf(error) !== 'ENOSPC';
  try {
    return await retry(
      {
        timeout: HOUR,
        backoff: { first: 250, most: 4 * SECOND },
        signal: context.signal,
        when: worthRepeating,
        onRetry: (error) => context.progress.warn(`${describe(error)}; trying again`),
      },
      attempt,
    );
  } catch (cause) {
    const fix = codeOf(cause) === 'ENOSPC' ? 'Make room on the disk.' : NETWORK_FIX;
    throw new Failure(describe(cause), { cause, fix: (cause instanceof Failure && cause.fix) || fix });
  }
}

async function get(address: string, accept: string, context: SourceContext): Promise<IncomingMessage> {
  let url = new URL(address);
  for (let redirects = 0; redirects <= REDIRECT_LIMIT; redirects++) {
    const response = await send(url, accept, context);
    const { statusCode: status = 0, headers } = response;
    if (status === 200) {
      return response;
    }
    response.destroy();
    if (status >= 500 || status === 408 || status === 429) {
      await sleep(retryAfter(headers, SILENCE_LIMIT) ?? 0, context.signal);
      throw new Failure(`the server answered ${status}`);
    }
    if (status < 300 || status >= 400 || headers.location === undefined) {
      const fix = status === 404 ? 'Check that this version exists.' : undefined;
      throw new Final(`the server answered ${status}`, { fix });
    }
    const next = new URL(headers.location, url);
    if (next.protocol !== 'https:' && next.protocol !== url.protocol) {
      throw new Final(`it redirects to ${next.protocol}//${next.host}, which is not secure`);
    }
    url = next;
  }
  throw new Final(`it redirects more than ${REDIRECT_LIMIT} times`);
}

async function send(url: URL, accept: string, { proxy: settings, signal }: SourceContext): Promise<IncomingMessage> {
  const proxy = proxyFor(url, settings ?? proxyFromEnvironment());
  const login = url.username ? { authorization: basicCredentials(url) } : {};
  const headers = { accept, host: url.host, 'user-agent': `holdfast/${VERSION}`, ...login };
  let target = url;
  let options: RequestOptions = { path: `${url.pathname}${url.search}`, headers, signal, timeout: SILENCE_LIMIT };
  if (proxy && url.protocol === 'https:') {
    const socket = await openTunnel(proxy, url, SILENCE_LIMIT, signal);
    const host = hostOf(url);
    options.createConnection = () => connect({ socket, host, servername: isIP(host) ? undefined : host });
  } else if (proxy) {
    target = proxy;
    options = { ...options, path: `${url.origin}${options.path}`, headers: { ...headers, ...proxyHeaders(proxy) } };
  }
  return new Promise((resolve, reject) => {
    let answer: IncomingMessage | undefined;
    const request = (target.protocol === 'https:' ? httpsRequest : httpRequest)(target.origin, options, (response) => {
      answer = response;
      resolve(response);
    });
    request.setTimeout(SILENCE_LIMIT, () => {
      (answer ?? request).destroy(new Error(`nothing arrived for ${SILENCE_LIMIT / SECOND}s`));
    });
    request.on('error', reject);
    request.end();
  });
}
