import type { KubernetesObject } from '../../base/clients/kubernetes-types.ts';
import { binding, type Manifest, RBAC } from '../../runtime/objects/objects.ts';
import { flagsOf } from '../../runtime/programs/settings.ts';
import { traefikImage } from '../../runtime/store/catalogue.ts';

/** "ready" on each Node that has the image. An operator's other value keeps Traefik off that node. */
export const NODE_LABEL = 'holdfast.dev/ingress';

const DEFAULT_CLASS = 'ingressclass.kubernetes.io/is-default-class';
const CONTROLLER = 'traefik.io/ingress-controller';
const MANAGER = 'app.kubernetes.io/managed-by';

const name = 'traefik';
const namespace = 'kube-system';
const labels = { 'app.kubernetes.io/name': name, [MANAGER]: 'holdfast' };
const metadata = { name, namespace, labels };

export interface IngressClass extends KubernetesObject {
  readonly spec?: { readonly controller?: string };
}

export interface Wishes {
  readonly version: string;
  readonly extraArgs: Readonly<Record<string, readonly string[]>>;
  readonly classes: readonly IngressClass[];
}

export function isOwn({ metadata }: KubernetesObject): boolean {
  return metadata.labels?.[MANAGER] === 'holdfast';
}

export function otherDefault(classes: readonly IngressClass[]): string | undefined {
  return classes.find((each) => !isOwn(each) && each.metadata.annotations?.[DEFAULT_CLASS] === 'true')?.metadata.name;
}

export function traefikArguments({ extraArgs, classes }: Wishes): string[] {
  const sharesCluster =
    otherDefault(classes) || classes.some((each) => !isOwn(each) && each.spec?.controller === CONTROLLER);
  const entryPoint = (point: string, port: number): Record<string, string | boolean> => ({
    [`entrypoints.${point}.address`]: `:${port}`,
    [`entrypoints.${point}.asdefault`]: true,
    // Time for the nodes' packet rules to drop a pod that is stopping.
    [`entrypoints.${point}.transport.lifecycle.requestacceptgracetimeout`]: '3s',
  });
  const own = {
    'global.checknewversion': false,
    'global.sendanonymoususage': false,
    'log.level': 'INFO',
    ping: true,
    'entrypoints.traefik.address': ':8080',
    ...entryPoint('web', 80),
    ...entryPoint('websecure', 443),
    'entrypoints.websecure.http.tls': true,
    'providers.kubernetesingress': true,
    'providers.kubernetesingress.allowemptyservices': true,
    'providers.kubernetesingress.ingressendpoint.publishedservice': `${namespace}/${name}`,
    // Without this it also serves the Ingresses that name no class, and those of any other Traefik's class.
    'providers.kubernetesingress.ingressclass': sharesCluster ? name : undefined,
  };
  // Traefik reads its flags in any case, and its manual writes "entryPoints".
  const sameAsOwn = (flag: string): string =>
    Object.keys(own).find((each) => each === flag.toLowerCase().replace(/^--/, '')) ?? flag;
  return flagsOf(own, Object.fromEntries(Object.entries(extraArgs).map(([flag, values]) => [sameAsOwn(flag), values])));
}

function podSpec(wishes: Wishes): object {
  const httpGet = { path: '/ping', port: 8080 };
  const container = {
    name,
    image: traefikImage(wishes.version),
    imagePullPolicy: 'Never',
    args: traefikArguments(wishes),
    ports: [
      { name: 'web', containerPort: 80 },
      { name: 'websecure', containerPort: 443 },
    ],
    resources: { requests: { cpu: '50m', memory: '64Mi' } },
    volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }],
    readinessProbe: { httpGet, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 5 },
    livenessProbe: { httpGet, timeoutSeconds: 5, failureThreshold: 6 },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  };
  return {
    serviceAccountName: name,
    priorityClassName: 'system-cluster-critical',
    nodeSelector: { [NODE_LABEL]: 'ready' },
    tolerations: ['node-role.kubernetes.io/control-plane', 'CriticalAddonsOnly'].map((key) => ({
      key,
      operator: 'Exists',
    })),
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65532,
      runAsGroup: 65532,
      seccompProfile: { type: 'RuntimeDefault' },
      sysctls: [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '80' }],
    },
    containers: [container],
    volumes: [{ name: 'tmp', emptyDir: {} }],
  };
}

/** One Traefik on each node, which serves what arrives there. So it sees the client's address, and needs no other node. */
export function traefikObjects(wishes: Wishes): Manifest[] {
  const verbs = ['get', 'list', 'watch'];
  const rules = [
    { apiGroups: [''], resources: ['services', 'secrets', 'configmaps', 'nodes', 'namespaces'], verbs },
    { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
    { apiGroups: ['networking.k8s.io'], resources: ['ingresses', 'ingressclasses'], verbs },
    { apiGroups: ['networking.k8s.io'], resources: ['ingresses/status'], verbs: ['update'] },
    { apiGroups: ['traefik.io'], resources: ['*'], verbs },
  ];
  const role = { name: 'holdfast:traefik', labels };
  const annotations = { [DEFAULT_CLASS]: String(otherDefault(wishes.classes) === undefined) };
  const ports = Object.entries({ web: 80, websecure: 443 }).map(([name, port]) => ({ name, port, targetPort: name }));
  return [
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata,
      spec: { type: 'LoadBalancer', externalTrafficPolicy: 'Local', selector: labels, ports },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata,
      spec: {
        selector: { matchLabels: labels },
        // A pod that works is stopped only once the next one does, so a bad argument takes nothing down.
        updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '34%', maxUnavailable: 0 } },
        template: { metadata: { labels }, spec: podSpec(wishes) },
      },
    },
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'IngressClass',
      metadata: { name, labels, annotations },
      spec: { controller: CONTROLLER },
    },
    binding(role, role.name, { kind: 'ServiceAccount', name, namespace }),
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: role, rules },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
  ];
}
