import { isIPv4 } from 'node:net';
import type { Condition, KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import { METRICS_SERVICE } from '../../model/names.ts';
import { ports } from '../../model/ports.ts';
import { type Manifest, RBAC } from '../../runtime/objects/objects.ts';

export const GROUP = 'metrics.k8s.io';
export const VERSIONS: readonly string[] = ['v1beta1', 'v1'];
export const API_SERVICES = '/apis/apiregistration.k8s.io/v1/apiservices';

/** The release that may take the APIService over: Helm refuses an object that does not name its release. */
const HELM_RELEASE = { 'meta.helm.sh/release-name': 'metrics-server', 'meta.helm.sh/release-namespace': 'kube-system' };

export interface ApiService extends KubernetesObject {
  readonly spec: {
    readonly group?: string;
    readonly caBundle?: string;
    readonly service?: { readonly name: string; readonly namespace: string };
  };
  readonly status?: { readonly conditions?: readonly Condition[] };
}

export function isOwn({ spec: { service } }: ApiService): boolean {
  return service?.name === METRICS_SERVICE.name && service.namespace === METRICS_SERVICE.namespace;
}

export function isUnavailable({ status }: ApiService): boolean {
  return status?.conditions?.some(({ type, status }) => type === 'Available' && status === 'False') ?? false;
}

/**
 * Made to be taken over. metrics-server's own has `insecureSkipTLSVerify`, which the API refuses beside a `caBundle`.
 * kubectl drops a field that the last-applied annotation lists, and Helm one that the manager "helm" applied.
 */
export function apiService(version: string, authority: string): Manifest {
  const manifest = {
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: {
      name: `${version}.${GROUP}`,
      labels: { 'app.kubernetes.io/managed-by': 'Helm' },
      annotations: HELM_RELEASE,
    },
    spec: {
      group: GROUP,
      version,
      groupPriorityMinimum: 100,
      versionPriority: 100,
      caBundle: Buffer.from(authority).toString('base64'),
      service: { ...METRICS_SERVICE, port: 443 },
    },
  };
  const annotations = { ...HELM_RELEASE, 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(manifest) };
  return { ...manifest, metadata: { ...manifest.metadata, annotations } };
}

/** What the APIServices lean on, by path. The aggregator reads Endpoints in Kubernetes 1.33, and slices after that. */
export function supportingObjects(addresses: readonly string[]): Map<string, Manifest> {
  const { name, namespace } = METRICS_SERVICE;
  const role = 'holdfast:metrics-reader';
  const port = { name: 'https', port: ports.daemon, protocol: 'TCP' };
  const isV4 = addresses.length === 0 || addresses.some((address) => isIPv4(address));
  // A slice holds one family.
  const listed = addresses.filter((address) => isIPv4(address) === isV4);
  return new Map<string, Manifest>([
    [
      `/apis/${RBAC}/v1/clusterroles/${role}`,
      {
        apiVersion: `${RBAC}/v1`,
        kind: 'ClusterRole',
        metadata: { name: role, labels: { [`${RBAC}/aggregate-to-view`]: 'true' } },
        rules: [{ apiGroups: [GROUP], resources: ['pods', 'nodes'], verbs: ['get', 'list'] }],
      },
    ],
    [
      `/api/v1/namespaces/${namespace}/services/${name}`,
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: METRICS_SERVICE,
        // Not headless: the API servers of release 0.1 go by the cluster address.
        spec: { ports: [{ ...port, port: 443, targetPort: ports.daemon }] },
      },
    ],
    [
      ENDPOINTS,
      {
        apiVersion: 'v1',
        kind: 'Endpoints',
        // The controller manager would mirror it, but may have been lost with the very server that must be taken out.
        metadata: { name, namespace, labels: { 'endpointslice.kubernetes.io/skip-mirror': 'true' } },
        subsets: [{ addresses: listed.map((ip) => ({ ip })), ports: [port] }],
      },
    ],
    [
      `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices/${name}`,
      {
        apiVersion: 'discovery.k8s.io/v1',
        kind: 'EndpointSlice',
        metadata: {
          name,
          namespace,
          labels: { 'kubernetes.io/service-name': name, 'endpointslice.kubernetes.io/managed-by': 'holdfast' },
        },
        addressType: isV4 ? 'IPv4' : 'IPv6',
        endpoints: listed.map((address) => ({ addresses: [address], conditions: { ready: true } })),
        ports: [port],
      },
    ],
  ]);
}

export const ENDPOINTS: string = `/api/v1/namespaces/${METRICS_SERVICE.namespace}/endpoints/${METRICS_SERVICE.name}`;

export interface Endpoints {
  readonly subsets?: readonly { readonly addresses?: readonly { readonly ip: string }[] }[];
}
