/** Every port that a node listens on. */
export const ports = {
  etcdClient: 2379,
  etcdPeer: 2380,
  /** etcd's health and metrics, plain HTTP on loopback. */
  etcdMetrics: 2381,
  /** The daemon's HTTPS port, for joins and for other nodes' daemons. */
  daemon: 6440,
  metrics: 6441,
  api: 6443,
  /** The API balancer, on loopback. */
  balancer: 6444,
  /** The balancer's health and state, plain HTTP on loopback. */
  balancerStatus: 6445,
  /** TCP and UDP. Not memberlist's 7946, which MetalLB takes on every node. */
  gossip: 6446,
  /** UDP, and only on a node that may hold a floating address. */
  floating: 6447,
  /** The server of node names, TCP and UDP. */
  names: 6453,
  /** UDP, unless the cluster has a `tunnelPort`. */
  vxlan: 8472,
  kubeletHealth: 10248,
  kubeProxyMetrics: 10249,
  kubelet: 10250,
  kubeProxyHealth: 10256,
  controllerManager: 10257,
  scheduler: 10259,
} as const;

export function tunnelPortOf(cluster: { readonly network: string; readonly tunnelPort?: number | undefined }): number {
  return cluster.tunnelPort ?? ports.vxlan;
}
