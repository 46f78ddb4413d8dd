// Small clusters whose labels, ports and blocks are drawn from few values, so that they often meet.
import type { LabelSelector, Labels } from '../../../base/clients/kubernetes-types.ts';
import type { Site } from '../compile.ts';
import type { IpBlock, PodFacts, Policy, PolicyPeer, PolicyPort } from '../objects.ts';
import type { Cluster } from '../resolve.ts';
import { PROTOCOLS } from '../view.ts';

export const HOSTS: Cluster['hosts'] = [
  { name: 'a', address: '192.0.2.1', podRange: '10.244.0.0/24' },
  { name: 'b', address: '192.0.2.2', podRange: '10.244.1.0/24' },
];
export const PORTS: readonly number[] = [80, 81, 82, 90];
export const STRANGER = '192.0.2.9';

const NAMESPACES = ['red', 'blue'];
const BLOCKS: readonly IpBlock[] = [
  { cidr: '0.0.0.0/0' },
  { cidr: '0.0.0.0/0', except: ['10.244.0.0/16'] },
  { cidr: '0.0.0.0/0', except: ['192.0.2.2/32', '10.244.0.2/31', '10.244.0.3/32'] },
  { cidr: '10.244.1.7/16', except: ['10.244.1.0/24'] },
  { cidr: '10.244.1.2/31' },
  { cidr: '192.0.2.0/24', except: ['192.0.2.8/29'] },
  { cidr: '192.0.2.1/32' },
  { cidr: '192.0.2.9/32' },
  { cidr: '::/0' },
];

export function randomCluster(seed: number, podsOnEach = 4): Cluster {
  let state = seed * 7919 + 1;
  const below = (limit: number): number => {
    state = (state * 48271) % 2147483647;
    return Math.floor(state / 64) % limit;
  };
  const pick = <T>(items: readonly T[]): T => items[below(items.length)] as T;
  const some = <T>(most: number, make: () => T): T[] => Array.from({ length: below(most + 1) }, make);
  const [key, value] = [(): string => pick(['app', 'tier']), (): string => pick(['x', 'y'])];
  const labels = (most: number): Labels => Object.fromEntries(some(most, () => [key(), value()]));
  const operators = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;
  const selector = (): LabelSelector => {
    const operator = pick(operators);
    const expression = { key: key(), operator, ...(operator.endsWith('In') ? { values: [value(), value()] } : {}) };
    return pick([{}, { matchLabels: labels(2) }, { matchLabels: labels(1), matchExpressions: [expression] }]);
  };
  const peer = (): PolicyPeer =>
    pick([
      { podSelector: selector() },
      { namespaceSelector: selector() },
      { podSelector: selector(), namespaceSelector: selector() },
      { ipBlock: pick(BLOCKS) },
    ]);
  const name = (): string => pick(['http', 'admin']);
  const protocol = (): PolicyPort['protocol'] => pick(['TCP', ...PROTOCOLS] as const);
  const port = (): PolicyPort => ({
    protocol: protocol(),
    ...pick([
      {},
      { port: pick(PORTS) },
      { port: name() },
      { port: name() },
      { port: 79 + below(3), endPort: pick([81, 82, 65535]) },
    ]),
  });
  const policy = (): Policy => ({
    namespace: pick(NAMESPACES),
    podSelector: selector(),
    policyTypes: pick([['Ingress'], ['Egress'], ['Ingress', 'Egress']] as const),
    ingress: some(3, () => ({ from: some(2, peer), ports: some(3, port) })),
    egress: some(3, () => ({ to: some(2, peer), ports: some(3, port) })),
  });
  const pods = HOSTS.flatMap((host) =>
    Array.from({ length: podsOnEach }, (_, index): PodFacts => {
      const namespace = pick(NAMESPACES);
      return {
        key: `${namespace}/${host.name}${index}`,
        namespace,
        node: host.name,
        labels: labels(3),
        namedPorts: some(3, () => ({ name: name(), protocol: protocol(), containerPort: pick(PORTS) })),
        address: host.podRange.replace('0/24', String(index + 2)),
      };
    }),
  );
  const namespaces = new Map(NAMESPACES.map((each) => [each, labels(3)]));
  return { policies: [policy(), ...some(4, policy)], pods, namespaces, hosts: HOSTS, reports: new Map() };
}

export function linkOf(address: string): string {
  return `veth${Buffer.from(address.split('.').map(Number)).toString('hex')}`;
}

/** A node whose runtime has started each of its pods at the address in that pod's status. */
export function siteOf({ hosts, pods }: Cluster, node: string): Site {
  return {
    podRange: hosts.find(({ name }) => name === node)?.podRange ?? '',
    clusterRange: '10.244.0.0/16',
    attachments: pods
      .filter((pod) => pod.node === node)
      .map(({ key, address = '' }) => ({ key, address, link: linkOf(address) })),
  };
}
