import { type Credentials, type LeafName, pkiFiles } from './files.ts';

function kubeconfigOf(name: string, cluster: object, user: object): object {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
}

/** A kubeconfig that stands alone. */
export function embeddedKubeconfig(options: { name: string; server: string; credentials: Credentials }): object {
  const { name, server, credentials } = options;
  const encoded = (pem: string): string => Buffer.from(pem).toString('base64');
  return kubeconfigOf(
    name,
    { server, 'certificate-authority-data': encoded(credentials.ca) },
    { 'client-certificate-data': encoded(credentials.cert), 'client-key-data': encoded(credentials.key) },
  );
}

/** A kubeconfig for a program on this node, which names the leaf's file. */
export function programKubeconfig(leaf: LeafName, server: string, name = 'holdfast'): object {
  return kubeconfigOf(
    name,
    { server, 'certificate-authority': pkiFiles.authority('cluster') },
    { 'client-certificate': pkiFiles.leaf(leaf), 'client-key': pkiFiles.leaf(leaf) },
  );
}
