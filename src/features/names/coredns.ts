import type { Config } from '../../model/config/schema.ts';
import { clusterDnsAddress, internalZone } from '../../model/names.ts';
import { ports } from '../../model/ports.ts';
import { ROLE_LABELS } from '../../runtime/nodes.ts';
import { binding, type Manifest, RBAC } from '../../runtime/objects/objects.ts';
import { FORWARD_FOLDER, FORWARD_RULE } from '../../runtime/resolvers.ts';
import type { ClusterRecord } from '../../runtime/state.ts';

const namespace = 'kube-system';
const labels = { 'k8s-app': 'kube-dns' };
const metadata = { name: 'coredns', namespace, labels };

const ON_SERVERS = { [ROLE_LABELS.server]: '' };

const HOST_MOUNT = '/etc/coredns-host';

/** For a server whose daemon has written no rule. With the daemon in it, it holds even if resolv.conf names nobody. */
const DEFAULT_FORWARD = `forward . /etc/resolv.conf {$HOST_IP}:${ports.names} {
    policy sequential
}
`;

/**
 * The same text whoever leads. Each server's daemon writes the forward rule for its own host, as a snippet that has
 * the name of the default rule's file; an import takes a snippet in preference to a file.
 */
function corefile(cluster: ClusterRecord, upstreams: readonly string[]): string {
  // CoreDNS ends when it finds that it forwards to itself.
  const others = upstreams.filter((each) => each.split(':')[0] !== clusterDnsAddress(cluster)).join(' ');
  const forward = others ? `forward . ${others} {\n        policy sequential\n    }` : `import ${FORWARD_RULE}`;
  return `import ${HOST_MOUNT}/*.conf
.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes ${cluster.dnsDomain} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    prometheus :9153
    import /etc/coredns/*.override
    ${forward}
    loop
    cache 30
    reload
    loadbalance
}
${internalZone(cluster)}:53 {
    errors
    forward . {$HOST_IP}:${ports.names}
}
import /etc/coredns/*.server
`;
}

function podSpec(image: string): object {
  const container = {
    name: 'coredns',
    image,
    args: ['-conf', '/etc/coredns/Corefile'],
    env: [{ name: 'HOST_IP', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } }],
    resources: { requests: { cpu: '100m', memory: '70Mi' }, limits: { memory: '512Mi' } },
    volumeMounts: [
      { name: 'config', mountPath: '/etc/coredns', readOnly: true },
      // Where k3s has these files, which its users' blocks name.
      { name: 'custom', mountPath: '/etc/coredns/custom', readOnly: true },
      { name: 'host', mountPath: HOST_MOUNT, readOnly: true },
    ],
    livenessProbe: { httpGet: { path: '/health', port: 8080 }, timeoutSeconds: 5, failureThreshold: 5 },
    readinessProbe: { httpGet: { path: '/ready', port: 8181 }, periodSeconds: 1, failureThreshold: 10 },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      runAsUser: 65532,
      runAsGroup: 65532,
      // The official binary carries this capability, and cannot be started without it.
      capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] },
    },
  };
  const custom = { name: 'coredns-custom', optional: true };
  // A later source's key wins, so a Corefile in the second replaces holdfast's.
  const sources = [{ configMap: { name: 'coredns' } }, { configMap: custom }];
  return {
    serviceAccountName: 'coredns',
    priorityClassName: 'system-cluster-critical',
    dnsPolicy: 'Default',
    nodeSelector: ON_SERVERS,
    tolerations: [{ operator: 'Exists' }],
    securityContext: { sysctls: [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '53' }] },
    containers: [container],
    volumes: [
      { name: 'config', projected: { sources } },
      { name: 'custom', configMap: custom },
      { name: 'host', hostPath: { path: FORWARD_FOLDER, type: 'DirectoryOrCreate' } },
    ],
  };
}

/** One CoreDNS on each server, so that names last exactly as long as the control plane does. */
export function coreDns(cluster: ClusterRecord, { upstreams }: Config['dns'], image: string): Manifest[] {
  const verbs = ['list', 'watch'];
  const rules = [
    { apiGroups: [''], resources: ['endpoints', 'services', 'pods', 'namespaces'], verbs },
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
  ];
  const servicePorts = [
    { name: 'dns', port: 53, protocol: 'UDP' },
    { name: 'dns-tcp', port: 53, protocol: 'TCP' },
    { name: 'metrics', port: 9153, protocol: 'TCP' },
  ];
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name: 'system:coredns' }, rules },
    binding({ name: 'system:coredns' }, 'system:coredns', { kind: 'ServiceAccount', name: 'coredns', namespace }),
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata,
      data: { Corefile: corefile(cluster, upstreams), forward: DEFAULT_FORWARD },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata,
      spec: {
        // A pod is stopped only once the next one answers, so a lone server has no gap, even with a bad config.
        updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: podSpec(image) },
      },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'kube-dns', namespace, labels: { ...labels, 'kubernetes.io/name': 'CoreDNS' } },
      spec: { selector: labels, clusterIP: clusterDnsAddress(cluster), ports: servicePorts },
    },
  ];
}

/** Further pods behind the same Service. They tolerate no cordon, or a drain would see them come straight back. */
export function extraCoreDns({ extra }: Config['dns'], image: string): Manifest {
  const own = { ...labels, 'holdfast.dev/dns': 'extra' };
  const labelSelector = { matchLabels: own };
  const spec = {
    ...podSpec(image),
    nodeSelector: extra.nodeSelector ?? ON_SERVERS,
    tolerations: [{ key: ROLE_LABELS.server, operator: 'Exists', effect: 'NoSchedule' }],
    topologySpreadConstraints: [
      { maxSkew: 1, topologyKey: 'kubernetes.io/hostname', whenUnsatisfiable: 'ScheduleAnyway', labelSelector },
    ],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { ...metadata, name: 'coredns-extra' },
    spec: { replicas: extra.replicas, selector: labelSelector, template: { metadata: { labels: own }, spec } },
  };
}
