import { newKey, publicKeyOf } from '../../src/base/x509/keys.ts';
import { clientProfile } from '../../src/runtime/pki/profiles.ts';
import { selfSigned, sign } from '../../src/runtime/pki/sign.ts';
import { busyboxPod } from './workload.ts';

const SERVER = `
const { cert, key } = JSON.parse(process.env.TLS);
require('https').createServer({ cert, key }, async (request, response) => {
  let body = '';
  for await (const chunk of request) body += chunk;
  response.setHeader('content-type', 'application/json');
  if (request.url.startsWith('/admit')) {
    const { apiVersion, kind, request: { uid } } = JSON.parse(body);
    response.end(JSON.stringify({ apiVersion, kind, response: { uid, allowed: false, status: { message: 'the pod says no' } } }));
  } else if (request.url.startsWith('/apis/demo.example/v1')) {
    const user = request.headers['x-remote-user'];
    response.end(JSON.stringify({ kind: 'APIResourceList', apiVersion: 'v1', groupVersion: 'demo.example/v1', resources: [], user }));
  } else {
    response.writeHead(404).end('{}');
  }
}).listen(8443);
`;

/** A pod that is both an admission webhook, which denies ConfigMaps labelled "checked", and an aggregated API. */
export async function apiExtension(nodeName: string): Promise<object[]> {
  const authority = selfSigned('demo');
  const key = newKey();
  const profile = { ...clientProfile('demo'), usages: ['server' as const], names: ['extension.default.svc'] };
  const cert = sign({ profile, publicKey: publicKeyOf(key), lifetime: 3_600_000 }, authority);
  const caBundle = Buffer.from(authority.cert).toString('base64');
  const service = { name: 'extension', namespace: 'default' };
  // The image has no TLS server, so the pod borrows the Node that the lab gives its nodes.
  const node = process.execPath === '/usr/bin/node' ? process.execPath : '/usr/local/bin/node';
  const pod = busyboxPod('extension', `exec chroot /host ${node} -e "$SERVER"`, {
    nodeName,
    volumes: [{ name: 'host', hostPath: { path: '/' } }],
  });
  Object.assign((pod as { spec: { containers: [object] } }).spec.containers[0], {
    env: [
      { name: 'SERVER', value: SERVER },
      { name: 'TLS', value: JSON.stringify({ cert, key }) },
    ],
    volumeMounts: [{ name: 'host', mountPath: '/host', readOnly: true }],
  });
  const webhook = {
    name: 'demo.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 3,
    clientConfig: { caBundle, service: { ...service, path: '/admit' } },
    objectSelector: { matchLabels: { checked: 'yes' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
  };
  return [
    pod,
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: service,
      spec: { selector: { app: 'extension' }, ports: [{ port: 443, targetPort: 8443 }] },
    },
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'demo' },
      webhooks: [webhook],
    },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.demo.example' },
      spec: { group: 'demo.example', version: 'v1', groupPriorityMinimum: 100, versionPriority: 1, caBundle, service },
    },
  ];
}
