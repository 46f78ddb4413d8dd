// NetworkPolicy as its specification words it, one connection at a time. It shares no code with the compiler.
import type { LabelSelector, Labels } from '../../../base/clients/kubernetes-types.ts';
import type { IpBlock, PodFacts, Policy, PolicyPeer, PolicyPort } from '../objects.ts';
import type { Cluster } from '../resolve.ts';

/** As the pod that is called would see it. */
export interface Connection {
  readonly from: string;
  readonly to: string;
  readonly protocol: 'TCP' | 'UDP' | 'SCTP' | 'ICMP';
  readonly port: number;
}

function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}, labels: Labels = {}): boolean {
  return (
    Object.keys(matchLabels).every((key) => labels[key] === matchLabels[key]) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const holds = operator.endsWith('In') ? values.some((value) => labels[key] === value) : key in labels;
      return holds === (operator === 'In' || operator === 'Exists');
    })
  );
}

function bitsOf(address: string): string {
  return address
    .split('.')
    .map((part) => Number(part).toString(2).padStart(8, '0'))
    .join('');
}

function isIn(cidr: string, address: string): boolean {
  const [start = '', length] = cidr.split('/');
  return !cidr.includes(':') && bitsOf(address).startsWith(bitsOf(start).slice(0, Number(length)));
}

/** Holdfast's one addition: a node's .0 and .1 count as the node wherever the block covers the node. */
function blockHolds({ hosts }: Cluster, { cidr, except = [] }: IpBlock, address: string): boolean {
  const host = hosts.find(({ podRange }) => isIn(podRange.replace(/\d+$/, '31'), address));
  const judged = host && isIn(cidr, host.address) ? host.address : address;
  return isIn(cidr, judged) && !except.some((hole) => isIn(hole, judged));
}

function podAt({ pods }: Cluster, address: string): PodFacts | undefined {
  return pods.find((pod) => pod.address === address);
}

function isPeer(cluster: Cluster, policy: Policy, peer: PolicyPeer, address: string): boolean {
  if (peer.ipBlock) {
    return blockHolds(cluster, peer.ipBlock, address);
  }
  const pod = podAt(cluster, address);
  if (!pod || !selects(peer.podSelector, pod.labels)) {
    return false;
  }
  return peer.namespaceSelector
    ? selects(peer.namespaceSelector, cluster.namespaces.get(pod.namespace))
    : pod.namespace === policy.namespace;
}

function isPort(cluster: Cluster, { protocol, port, endPort }: PolicyPort, connection: Connection): boolean {
  if (protocol !== connection.protocol) {
    return false;
  }
  if (typeof port === 'string') {
    const offered = podAt(cluster, connection.to)?.namedPorts ?? [];
    return offered.some(
      (each) => each.name === port && each.protocol === protocol && each.containerPort === connection.port,
    );
  }
  return port === undefined || (port <= connection.port && connection.port <= (endPort ?? port));
}

function sideAllows(cluster: Cluster, type: 'Ingress' | 'Egress', connection: Connection): boolean {
  const [own, other] = type === 'Ingress' ? [connection.to, connection.from] : [connection.from, connection.to];
  const pod = podAt(cluster, own);
  const isolating = cluster.policies.filter(
    (policy) =>
      pod?.namespace === policy.namespace &&
      policy.policyTypes.includes(type) &&
      selects(policy.podSelector, pod.labels),
  );
  const allows = (policy: Policy): boolean =>
    ((type === 'Ingress' ? policy.ingress : policy.egress) ?? []).some(({ from, to, ports = [] }) => {
      const peers = from ?? to ?? [];
      return (
        (peers.length === 0 || peers.some((peer) => isPeer(cluster, policy, peer, other))) &&
        (ports.length === 0 || ports.some((port) => isPort(cluster, port, connection)))
      );
    });
  return isolating.length === 0 || isolating.some(allows);
}

export function specAllows(cluster: Cluster, connection: Connection): boolean {
  const { from, to } = connection;
  const host = cluster.hosts.find(({ name }) => name === podAt(cluster, to)?.node);
  const isFromOwnNode =
    host !== undefined && (from === host.address || isIn(host.podRange.replace(/\d+$/, '31'), from));
  return (
    from === to ||
    isFromOwnNode ||
    (sideAllows(cluster, 'Egress', connection) && sideAllows(cluster, 'Ingress', connection))
  );
}
