import { readFile } from 'node:fs/promises';
import { Agent } from 'node:https';
import { hostPort, internalName } from '../../model/names.ts';
import { ports } from '../../model/ports.ts';
import { pkiFiles, readCredentials } from '../pki/files.ts';
import { ANY_SERVER } from '../pki/profiles.ts';
import type { Authority } from '../pki/sign.ts';
import { type AnswerOf, type CallOptions, callRoute, type RequestOf } from './call.ts';
import type { Route } from './route.ts';

export function daemonUrl(address: string, path: string): string {
  return `https://${hostPort(address, ports.daemon)}${path}`;
}

export interface PeerOptions extends CallOptions {
  /** The source address, where the peer must see that this node has it. */
  readonly from?: string | undefined;
  /** Shown in place of the daemon's leaf. */
  readonly proof?: Authority | undefined;
}

interface Peer {
  readonly name: string;
  readonly address: string;
}

/** Calls the daemon of a member, which must show a certificate in that member's name. */
export function callMember<R extends Route>(
  cluster: { readonly clusterName: string },
  member: Peer,
  route: R,
  request: RequestOf<R>,
  options?: PeerOptions,
): Promise<AnswerOf<R>> {
  return callPeer(member, internalName(cluster, member.name), route, request, options);
}

/** Calls a daemon that must show a server's certificate, whichever server's. */
export function callServer<R extends Route>(
  server: Peer | string,
  route: R,
  request: RequestOf<R>,
  options?: PeerOptions,
): Promise<AnswerOf<R>> {
  const peer = typeof server === 'string' ? { name: `the server at ${server}`, address: server } : server;
  return callPeer(peer, ANY_SERVER, route, request, options);
}

async function callPeer<R extends Route>(
  { name, address }: Peer,
  servername: string,
  route: R,
  request: RequestOf<R>,
  options: PeerOptions = {},
): Promise<AnswerOf<R>> {
  const credentials = options.proof
    ? { ca: await readFile(pkiFiles.authority('cluster'), 'utf8'), ...options.proof }
    : await readCredentials('daemon');
  const tls = { ...credentials, servername };
  const agent = options.from ? new Agent({ localAddress: options.from }) : undefined;
  return callRoute({ name, at: (path) => ({ url: daemonUrl(address, path), tls, agent }) }, route, request, options);
}
