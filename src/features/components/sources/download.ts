import { open } from 'node:fs/promises';
import { basename } from 'node:path';
import { BadInput, codeOf, Failure, messageOf } from '../../../base/errors.ts';
import { MiB, readLimited } from '../../../base/input.ts';
import { retry } from '../../../base/retry.ts';
import { HOUR, SECOND } from '../../../base/time.ts';
import { Unavailable } from '../../../runtime/routes/call.ts';
import { sha256OfFile } from '../checksum.ts';
import { ProxyRefused } from './proxy.ts';
import { Final, get, PORTAL_FIX } from './request.ts';
import type { SourceContext } from './source.ts';

const ATTEMPTS = 4;
const FILE_LIMIT = 2048 * MiB;
const NETWORK_FIX =
  'Check the network and the proxy; sudo drops HTTPS_PROXY unless given -E. Without internet access, use "holdfast components bundle".';
const UNKNOWN_AUTHORITY = /^(UNABLE_TO_VERIFY_LEAF_SIGNATURE|UNABLE_TO_GET_ISSUER_CERT|.*SELF_SIGNED_CERT)/;

/** It is tried again at once, but waiting is not expected to help. */
class Altered extends Failure {}

/** Fetches a small document whole. */
export function downloadBytes(address: string, context: SourceContext, accept = '*/*'): Promise<Buffer> {
  return withRetries(address, context, async () => {
    const answer = await get(address, { accept }, context);
    return readLimited(refusingWebPage(answer), MiB, 'the answer');
  });
}

/** Fetches a file, and fails unless it has the given SHA-256. After a cut it goes on where the server allows that. */
export async function downloadFile(
  address: string,
  path: string,
  sha256: string,
  context: SourceContext,
): Promise<void> {
  const file = await open(path, 'a');
  let size = 0;
  let total = Number.NaN;
  let furthest = 0;
  const attempt = async (): Promise<void> => {
    const range = size > 0 && size < total ? { range: `bytes=${size}-` } : {};
    const response = await get(address, { accept: '*/*', ...range }, context);
    if (response.statusCode === 200) {
      [size, total] = [0, Number(response.headers['content-length'])];
    }
    for await (const chunk of size === 0 ? refusingWebPage(response) : response) {
      const before = Math.ceil(size / MiB);
      if (size + chunk.length > FILE_LIMIT || total > FILE_LIMIT) {
        throw new Final(`it is larger than the limit of ${FILE_LIMIT / MiB} MiB`);
      }
      if (size === 0) {
        await file.truncate();
      }
      await file.appendFile(chunk);
      size += chunk.length;
      furthest = Math.max(furthest, size);
      if (Math.ceil(size / MiB) > before) {
        context.progress.detail(`${basename(path)}: ${before}${total ? ` of ${Math.ceil(total / MiB)}` : ''} MiB`);
      }
    }
    const found = await sha256OfFile(path);
    if (found !== sha256) {
      size = 0;
      throw new Altered(`its checksum is ${found}, and the published one is ${sha256}`, {
        fix: 'Nothing of it was installed. Look for a mirror or proxy that alters files.',
      });
    }
  };
  return withRetries(address, context, attempt, () => furthest).finally(() => file.close());
}

/** No program, archive, checksum list or manifest begins as HTML does. */
async function* refusingWebPage(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let isFirst = true;
  for await (const chunk of chunks) {
    if (isFirst && /^\s*<[a-z!?]/i.test(chunk.toString('utf8', 0, 1024))) {
      throw new Final('a web page came in its place, such as a login page', { fix: PORTAL_FIX });
    }
    isFirst = false;
    yield chunk;
  }
}

function isUntrusted(error: unknown): boolean {
  return error instanceof Error && (UNKNOWN_AUTHORITY.test(codeOf(error) ?? '') || isUntrusted(error.cause));
}

function isFinal(error: unknown): boolean {
  const isRefused = [Final, BadInput, ProxyRefused].some((kind) => error instanceof kind);
  return isRefused || isUntrusted(error) || codeOf(error) === 'ENOSPC';
}

function fixFor(error: unknown): string {
  if (isUntrusted(error)) {
    return 'Add the authority of that server or proxy to those that this host trusts, with update-ca-certificates or update-ca-trust.';
  }
  if (codeOf(error) === 'ENOSPC') {
    return 'Make room on the disk.';
  }
  return (error instanceof Failure && error.fix) || NETWORK_FIX;
}

/** An attempt that gets further than any before it renews the allowance, so that a bad link finishes in the end. */
async function withRetries<T>(
  address: string,
  context: SourceContext,
  attempt: () => Promise<T>,
  furthest: () => number = () => 0,
): Promise<T> {
  // A mirror's address may hold a password.
  const { origin, pathname } = new URL(address);
  const describe = (error: unknown): string =>
    `cannot download ${origin}${pathname}: ${codeOf(error) === 'ECONNRESET' ? 'the connection was cut short' : messageOf(error) || codeOf(error)}`;
  let [failures, reached] = [0, 0];
  const worthRepeating = (error: unknown): boolean => {
    failures = furthest() > reached ? 1 : failures + 1;
    reached = furthest();
    return failures < ATTEMPTS && !isFinal(error);
  };
  try {
    return await retry(
      {
        timeout: 6 * HOUR,
        backoff: { first: 250, most: 4 * SECOND },
        signal: context.signal,
        when: worthRepeating,
        onRetry: (error) => context.progress.warn(`${describe(error)}; trying again`),
      },
      attempt,
    );
  } catch (cause) {
    const Kind = isFinal(cause) || cause instanceof Altered ? Failure : Unavailable;
    throw new Kind(describe(cause), { cause, fix: fixFor(cause) });
  }
}
