import { jsonText } from '../../../base/data.ts';
import { merged } from '../../../base/merge.ts';
import { BALANCER_URL } from '../../../model/names.ts';
import { ports } from '../../../model/ports.ts';
import type { Program } from '../../../model/program.ts';
import type { Inputs } from '../../../runtime/programs/inputs.ts';
import { fileOf, flagsOf, kubeconfigFor, metricsAddress } from '../../../runtime/programs/settings.ts';

const KUBECONFIG = fileOf('kube-proxy', 'kubeconfig');
const CONFIG = fileOf('kube-proxy', 'config.json');

export function kubeProxy(inputs: Inputs): Program {
  const { node, cluster, config, installed, host } = inputs;
  const settings = {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig: KUBECONFIG },
    hostnameOverride: node.name,
    bindAddress: node.address,
    healthzBindAddress: `0.0.0.0:${ports.kubeProxyHealth}`,
    metricsBindAddress: `${metricsAddress(inputs)}:${ports.kubeProxyMetrics}`,
    clusterCIDR: cluster.podRange,
    mode: host.hasIptables ? 'iptables' : 'nftables',
    // Serving node ports on 127.0.0.1 needs route_localnet, which opens every loopback port to the neighbours.
    iptables: { localhostNodePorts: false },
  };
  const own = config.programs['kube-proxy'];
  return {
    name: 'kube-proxy',
    description: 'The Kubernetes Service proxy',
    command: [installed.binary('kube-proxy'), ...flagsOf({ config: CONFIG }, own.extraArgs)],
    environment: own.environment,
    files: {
      [KUBECONFIG]: kubeconfigFor('kube-proxy', BALANCER_URL),
      [CONFIG]: jsonText(merged(settings, own.config)),
    },
    service: { OOMScoreAdjust: '-997' },
    needs: ['balancer'],
    waitingFor: node.registered ? undefined : 'its Node to be created',
    probe: {
      kind: 'http',
      live: `http://127.0.0.1:${ports.kubeProxyMetrics}/healthz`,
      ready: `http://127.0.0.1:${ports.kubeProxyHealth}/livez`,
    },
  };
}
