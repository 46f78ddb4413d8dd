import { readFile } from 'node:fs/promises';
import { Agent } from 'node:https';
import { Kubernetes } from '../base/clients/kubernetes.ts';
import { BALANCER_URL, hostPort, internalName } from '../model/names.ts';
import { ports } from '../model/ports.ts';
import { type LeafName, pkiFiles, readCredentials } from './pki/files.ts';
import { ANY_SERVER } from './pki/profiles.ts';
import type { Authority } from './pki/sign.ts';
import { callRoute, type RouteCall } from './routes/call.ts';

/** The API through this node's balancer, as its daemon: an admin on a server, and little on a worker. */
export function nodeApi(leaf: LeafName = 'daemon'): Kubernetes {
  return new Kubernetes({ server: BALANCER_URL, credentials: () => readCredentials(leaf) });
}

export function daemonUrl(address: string, path: string): string {
  return `https://${hostPort(address, ports.daemon)}${path}`;
}

export interface PeerCall extends RouteCall {
  /** The source address, where the peer must see that this node has it. */
  readonly from?: string | undefined;
  /** Shown in place of the daemon's leaf. */
  readonly proof?: Authority | undefined;
}

/** Calls the daemon of a member, which must show a certificate in that member's name. */
export function callMember<T>(
  cluster: { readonly clusterName: string },
  member: { readonly name: string; readonly address: string },
  call: PeerCall,
): Promise<T> {
  return callPeer(member.address, internalName(cluster, member.name), call);
}

/** Calls the daemon at an address, which must show a server's certificate. */
export function callServer<T>(address: string, call: PeerCall): Promise<T> {
  return callPeer(address, ANY_SERVER, call);
}

async function callPeer<T>(address: string, servername: string, call: PeerCall): Promise<T> {
  const credentials = call.proof
    ? { ca: await readFile(pkiFiles.authority('cluster'), 'utf8'), ...call.proof }
    : await readCredentials('daemon');
  const tls = { ...credentials, servername };
  const agent = call.from ? new Agent({ localAddress: call.from }) : undefined;
  return callRoute({ url: daemonUrl(address, call.path), tls, agent }, call);
}
