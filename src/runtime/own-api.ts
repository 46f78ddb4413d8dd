import { Kubernetes } from '../base/clients/kubernetes.ts';
import { LOCAL_API_URL } from '../model/names.ts';
import { readCredentials } from './pki/files.ts';

/**
 * This server's own API server, and so its own etcd. What a server remembers goes back only through this: after a
 * restore, the balancer of a former server may lead to the new cluster, where its memories do not belong.
 */
export function ownServerApi(): Kubernetes {
  return new Kubernetes({ server: LOCAL_API_URL, credentials: () => readCredentials('daemon') });
}
