// Objects that upstream add-ons look for, because a cluster made by kubeadm has them.
import type { NodeSettings } from '../../model/config/node-settings.ts';
import { ROLE_LABELS } from '../../runtime/nodes.ts';
import type { Manifest } from '../../runtime/objects/objects.ts';
import type { NodeState } from '../../runtime/state.ts';

const namespace = 'kube-system';

/** Calico takes all that follows "podSubnet: " as the range, so that value has no quotes. "kubeadm join" reads the rest. */
export function kubeadmConfig({ node, cluster }: NodeState): Manifest {
  const ClusterConfiguration = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: "${cluster.clusterName}"
kubernetesVersion: v${node.versions.kubernetes}
networking:
  dnsDomain: "${cluster.dnsDomain}"
  podSubnet: ${cluster.podRange}
  serviceSubnet: ${cluster.serviceRange}
`;
  const metadata = { namespace, name: 'kubeadm-config' };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { ClusterConfiguration } };
}

/**
 * kube-prometheus-stack finds these programs by the labels of their pods, and here they have none. So an idle pod with
 * such a label, and the host's address, stands for each. The value says whether it is wanted.
 */
export function scrapeTargets({ kubeProxy, scraped }: NodeSettings, pause: string): Map<Manifest, boolean> {
  const onServers = ['etcd', 'kube-controller-manager', 'kube-scheduler'].map(
    (component) => [standIn(component, { component }, { [ROLE_LABELS.server]: '' }, pause), scraped] as const,
  );
  return new Map([...onServers, [standIn('kube-proxy', { 'k8s-app': 'kube-proxy' }, {}, pause), scraped && kubeProxy]]);
}

function standIn(program: string, label: object, nodeSelector: object, image: string): Manifest {
  const labels = { ...label, 'holdfast.dev/stands-for': program };
  const securityContext = {
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    runAsUser: 65535,
    capabilities: { drop: ['ALL'] },
  };
  const spec = {
    hostNetwork: true,
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 1,
    nodeSelector,
    tolerations: [{ operator: 'Exists' }],
    containers: [{ name: 'pause', image, securityContext }],
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { namespace, name: `holdfast-scrape-${program}` },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}
