import { Kubernetes } from '../base/clients/kubernetes.ts';
import { BALANCER_URL } from '../model/names.ts';
import { type LeafName, readCredentials } from './pki/files.ts';

/** The API through this node's balancer, as its daemon: an admin on a server, and little on a worker. */
export function nodeApi(leaf: LeafName = 'daemon'): Kubernetes {
  return new Kubernetes({ server: BALANCER_URL, credentials: () => readCredentials(leaf) });
}
