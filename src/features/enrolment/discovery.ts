import { X509Certificate } from 'node:crypto';
import type { Agent } from 'node:https';
import type { Tls } from '../../base/clients/http.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { fingerprintOf, publicKeyOf } from '../../base/x509/keys.ts';
import { ports } from '../../model/ports.ts';
import { VERSION } from '../../model/version.ts';
import { ANY_SERVER, CLOCK_TOLERANCE, describeClockGap } from '../../runtime/pki/profiles.ts';
import { type Callee, callRoute, Refusal, Unavailable } from '../../runtime/routes/call.ts';
import { daemonUrl } from '../../runtime/routes/call-peer.ts';
import { sayHello } from '../certificates/hello.ts';
import { requireFitRelease } from './join-versions.ts';
import { type Offer, type OfferRequest, offer as offerRoute } from './routes.ts';
import type { Token } from './token.ts';

/** A server that has proved itself against the token's pin, and would accept the join. */
export interface Found {
  readonly address: string;
  readonly authority: string;
  /** How far its clock is ahead of this host's. */
  readonly ahead: number;
  readonly offer: Offer;
}

/** The node key, in a certificate that vouches for nothing else. */
export type Proof = Pick<Tls, 'cert' | 'key'>;

/** What a host asks for. */
export type Application = Omit<OfferRequest, 'holdfast'>;

class ForeignCluster extends Refusal {}

/** Asks all the token's servers at once and takes the first good offer, so that a dead one costs no time. */
export async function discover(token: Token, request: Application, proof: Proof): Promise<Found> {
  const done = new AbortController();
  const attempts = token.addresses.map((address) => ask(address, { token, request, proof }, done.signal));
  // A refusal from the right cluster is final. Other errors count only once every server has given one.
  const refusals = attempts.map((attempt) =>
    attempt.catch((error: unknown) => (isFinal(error) ? Promise.reject(error) : new Promise<never>(() => {}))),
  );
  try {
    return await Promise.race([Promise.any(attempts), ...refusals]);
  } catch (error) {
    throw error instanceof AggregateError ? summarize(error.errors) : error;
  } finally {
    done.abort();
  }
}

/** A server as a host reaches it that has no authority on its disk yet. */
export function pinnedServer(
  { address, authority }: Pick<Found, 'address' | 'authority'>,
  proof: Proof,
  agent?: Agent,
): Callee {
  const tls = { ca: authority, servername: ANY_SERVER, ...proof };
  return { name: `the server at ${address}`, at: (path) => ({ url: daemonUrl(address, path), tls, agent }) };
}

function isFinal(error: unknown): boolean {
  return error instanceof Refusal && !(error instanceof ForeignCluster);
}

async function ask(
  address: string,
  { token, request, proof }: { token: Token; request: Application; proof: Proof },
  signal: AbortSignal,
): Promise<Found> {
  const hello = await sayHello(address, signal).catch((cause: unknown) => {
    // Whoever answered has proved nothing yet, so its "no" is not the cluster's.
    throw new Failure(cause instanceof Refusal ? `${address} is no server: ${cause.message}` : messageOf(cause), {
      cause,
    });
  });
  const ahead = hello.time - Date.now();
  // Only the first certificate is kept, so that nothing unpinned can ride along as a second authority.
  const certificate = new X509Certificate(hello.authority);
  if (fingerprintOf(publicKeyOf(certificate.publicKey)) !== token.pin) {
    throw new ForeignCluster(`the token belongs to another cluster than the one at ${address}`, {
      fix: "The server's authority does not match the token's pin, so the secret was not sent. Make a token on that server.",
    });
  }
  if (Math.abs(ahead) > CLOCK_TOLERANCE) {
    throw new Unavailable(`this host's clock is ${describeClockGap(-ahead)} that of the server at ${address}`, {
      fix: 'Set the wrong clock, as with "timedatectl set-ntp true".',
    });
  }
  const authority = certificate.toString();
  const server = pinnedServer({ address, authority }, proof);
  const offer = await callRoute(server, offerRoute, { ...request, holdfast: VERSION }, { signal });
  requireFitRelease(VERSION, offer);
  return { address: address === offer.virtual?.address ? offer.virtual.server : address, authority, ahead, offer };
}

function summarize(errors: readonly unknown[]): unknown {
  const refusal = errors.find(isFinal);
  if (refusal) {
    return refusal;
  }
  const unavailable = errors.find((error) => error instanceof Unavailable);
  if (unavailable) {
    return new Unavailable(`the cluster cannot take a join now: ${unavailable.message}`, {
      fix: unavailable.fix ?? 'See "holdfast status" on a server, or pass --wait to keep trying.',
    });
  }
  const unreachable = new Failure(`cannot reach any server of the token:\n  ${errors.map(messageOf).join('\n  ')}`, {
    fix: `Check that a server is up and that TCP port ${ports.daemon} is open to this host, or pass --wait to keep trying.`,
  });
  return errors.find((error) => error instanceof ForeignCluster) ?? unreachable;
}
