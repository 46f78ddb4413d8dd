import type { NetworkPolicy, PodWithPorts, PolicyPeer } from '../../src/features/network-policy/objects.ts';
import type { Cluster } from '../../src/features/network-policy/resolve.ts';

/** Ten nodes. The first is the one that is measured. */
export const NODES: Cluster['hosts'] = Array.from({ length: 10 }, (_, index) => ({
  name: `node${index}`,
  address: `192.0.2.${index + 1}`,
  podRange: `10.244.${index}.0/24`,
}));
export const NAMESPACES: readonly string[] = Array.from({ length: 20 }, (_, index) => `team${index}`);

/** `usual` admits three applications and one namespace; `dense` admits a different half of all pods, both ways. */
export type Shape = 'usual' | 'dense';

/** Five to an application, each on another node. */
export function podAt(index: number): PodWithPorts {
  const app = Math.floor(index / 5);
  const [node, slot] = [index % 10, Math.floor(index / 10)];
  const labels = { app: `app${app}`, pod: `pod${index}`, shard: String((index * 37) % 211) };
  return {
    metadata: { name: `pod${index}`, namespace: `team${app % 20}`, uid: `uid${index}`, labels },
    spec: {
      nodeName: `node${node}`,
      containers: [{ ports: [{ name: 'http', protocol: 'TCP', containerPort: 8080 }] }],
    },
    status: { phase: 'Running', podIP: `10.244.${node}.${slot + 2}` },
  };
}

export function policyOf(app: number, shape: Shape, port = 9000): NetworkPolicy {
  const apps = [1, 2, 3].map((step) => ({
    namespaceSelector: {},
    podSelector: { matchLabels: { app: `app${(app + step) % 200}` } },
  }));
  const values = Array.from({ length: 105 }, (_, step) => String((app + step) % 211));
  const half: PolicyPeer = {
    namespaceSelector: {},
    podSelector: { matchExpressions: [{ key: 'shard', operator: 'In', values }] },
  };
  const peers = shape === 'usual' ? apps : [half];
  const monitoring = [{ namespaceSelector: { matchLabels: { name: 'team0' } } }];
  const world = [{ ipBlock: { cidr: '0.0.0.0/0', except: ['10.0.0.0/8'] } }];
  return {
    metadata: { name: `app${app}`, namespace: `team${app % 20}` },
    spec: {
      podSelector: { matchLabels: { app: `app${app}` } },
      policyTypes: ['Ingress', 'Egress'],
      ingress: [
        { from: peers, ports: [{ protocol: 'TCP', port: 'http' }] },
        { from: monitoring, ports: [{ protocol: 'TCP', port }] },
      ],
      egress: [
        { to: peers, ports: [{ protocol: 'TCP', port: 'http' }] },
        { to: monitoring, ports: [{ protocol: 'UDP', port: 53 }] },
        { to: world, ports: [{ protocol: 'TCP', port: 443 }] },
      ],
    },
  };
}
