import { Kubernetes } from '../base/clients/kubernetes.ts';
import { BALANCER_URL } from '../model/names.ts';
import { type LeafName, readCredentials } from './pki/files.ts';
import { readState } from './state.ts';

/** The API through this node's balancer, as its daemon: an admin on a server, and little on a worker. */
export function nodeApi(leaf: LeafName = 'daemon'): Kubernetes {
  return new Kubernetes({ server: BALANCER_URL, credentials: () => readCredentials(leaf) });
}

/** Only a server's identity may change the cluster. */
export async function serverApi(): Promise<Kubernetes> {
  await readState('server');
  return nodeApi();
}
