// The only file that knows AWS's library. It is loaded when a store is opened, and is left out of the daemon.
import { Readable } from 'node:stream';
import { S3, S3ServiceException } from '@aws-sdk/client-s3';
import { codeOf, Failure, messageOf } from '../../../base/errors.ts';
import { type Sending, Silence, send } from '../../components/sources/request.ts';
import type { Credentials } from './credentials.ts';

export interface Connection extends Pick<Sending, 'proxy' | 'authorities' | 'silenceLimit'> {
  readonly endpoint: string;
  readonly region: string | undefined;
  readonly credentials: Credentials;
}

interface SignedRequest {
  readonly method: string;
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly query?: Readonly<Record<string, string | null>>;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array;
}

/** Through the same proxy and authorities as every download. */
async function handle(request: SignedRequest, connection: Connection): Promise<{ response: object }> {
  const { method, protocol, hostname, port, path, query = {}, headers, body } = request;
  const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}${path}`);
  // A store reads "+" as it likes, so a space must be "%20".
  url.search = new URLSearchParams(Object.entries(query).map(([name, value]): [string, string] => [name, value ?? '']))
    .toString()
    .replaceAll('+', '%20');
  try {
    const answer = await send(url, headers, { ...connection, method, body });
    return { response: { statusCode: answer.statusCode, headers: answer.headers, body: answer } };
  } catch (error) {
    // The library tries again after an error of this name.
    throw error instanceof Silence ? Object.assign(error, { name: 'TimeoutError' }) : error;
  }
}

export function connect(connection: Connection): S3 {
  const { endpoint, credentials } = connection;
  const { hostname } = new URL(endpoint);
  const isAws = /\.amazonaws\.com(\.cn)?$/.test(hostname);
  // The notice is for whoever chooses the library's version, not for holdfast's users.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  return new S3({
    endpoint,
    credentials: { ...credentials },
    region: connection.region ?? /[.-]([a-z]{2}(?:-[a-z]+)+-\d+)\.amazonaws\./.exec(hostname)?.[1] ?? 'us-east-1',
    forcePathStyle: !isAws,
    // Each of these would otherwise be read from ~/.aws/config, where "auto" makes it ask a metadata service.
    defaultsMode: 'standard',
    retryMode: 'standard',
    maxAttempts: 3,
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    // Many stores refuse the newer checksums. Each part has its MD5 and its signed SHA-256.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    expectContinueHeader: false,
    requestHandler: { handle: (request: SignedRequest) => handle(request, connection) },
  });
}

export function streamOf(body: unknown): Readable {
  return body instanceof Readable ? body : Readable.from([]);
}

const FIXES: readonly (readonly [RegExp, string])[] = [
  [/InvalidAccessKeyId|SignatureDoesNotMatch|Token/, 'Check the access key and its secret.'],
  [/AccessDenied/, 'Check that the key may list, read, write and delete in this bucket.'],
  [/NoSuchBucket/, "Check the bucket's name, or make the bucket."],
  [/NoSuchKey|NotFound|not as S3/, "Check that the endpoint is the store's S3 port, without the bucket's name."],
  [/Redirect|AuthorizationHeaderMalformed/, "Check the endpoint and the bucket's region."],
  [/Skewed/, "Set this host's clock."],
  [/Quota|Full|InsufficientStorage|InternalError|answered 507/, 'See whether the store is full.'],
  [/certificate/i, 'If the store has a private authority, name it in backup.s3.caFile or --s3-ca-file.'],
  [/EPROTO/, 'Check whether the endpoint is http:// or https://.'],
  [/nothing arrived/, 'If the store is only slow, raise backup.s3.timeout.'],
];

function reasonOf(error: unknown): string {
  const status = (error as Partial<S3ServiceException>).$metadata?.httpStatusCode;
  if (error instanceof S3ServiceException && !error.name.startsWith('Unknown')) {
    return `the store answered ${status} ${error.name}: ${error.message}`;
  }
  // Node's error for a name with several addresses has a code and no message.
  return status === undefined
    ? messageOf(error) || (codeOf(error) ?? '')
    : `the store answered ${status}, and not as S3 does`;
}

/** A store may quote the key in its answer, which would then be in an event. */
export function failureOf(error: unknown, action: string, { endpoint, credentials }: Connection): Failure {
  const reason = Object.values(credentials)
    .reduce((text: string, secret: string) => text.replaceAll(secret, '[removed]'), reasonOf(error))
    .replace(/\s+/g, ' ')
    .slice(0, 300);
  const fix = error instanceof Failure ? error.fix : undefined;
  return new Failure(`cannot ${action} at ${endpoint}: ${reason}`, {
    fix: fix ?? FIXES.find(([pattern]) => pattern.test(reason))?.[1],
  });
}
