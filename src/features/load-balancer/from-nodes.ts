// Gives Services the nodes' own addresses. kube-proxy then takes their ports there, whatever else listens on them.
import { isIPv4 } from 'node:net';
import { someOf } from '../../base/text.ts';
import type { Config } from '../../model/config/schema.ts';
import { ports, tunnelPortOf } from '../../model/ports.ts';
import type { ClusterRecord } from '../../runtime/state.ts';
import type { Wish } from './services.ts';
import { type Host, type Outcome, refusal, type Situation, servingHosts, whyNoHost } from './situation.ts';

export const ON_NODES = 'NodeAddresses';
const SSH = 22;

/** The ports that no Service gets, whether or not anything listens on them just now. */
export interface Reserved {
  readonly numbers: readonly number[];
  readonly nodePorts: readonly [number, number];
}

export function reservedPorts(config: Config, cluster: ClusterRecord): Reserved {
  const flag = String(config.programs['kube-apiserver'].extraArgs['service-node-port-range']);
  const [, from = 30_000, sign, to = 32_767] = /(\d+)([-+])(\d+)/.exec(flag) ?? [];
  const last = Number(to) + (sign === '+' ? Number(from) : 0);
  return {
    numbers: [...new Set([SSH, ...Object.values(ports), tunnelPortOf(cluster)])],
    nodePorts: [Number(from), last],
  };
}

export function whyReserved(wanted: readonly string[], { numbers, nodePorts }: Reserved): string | undefined {
  for (const port of wanted) {
    const number = Number.parseInt(port, 10);
    if (numbers.includes(number)) {
      return `port ${port} is kept for ${number === SSH ? "the hosts' SSH" : 'the cluster itself'}`;
    }
    if (number >= nodePorts[0] && number <= nodePorts[1]) {
      return `port ${port} is in the range of node ports`;
    }
  }
  return undefined;
}

const WAY_OUT = 'Choose another port, or set loadBalancer.addresses';

export function allocateFromNodes(
  reserved: Reserved,
  situation: Situation,
): { outcomes: Map<string, Outcome>; ports: Record<string, string> } {
  const { wishes, before } = situation;
  const allowed = wishes.filter((wish) => !whyReserved(wish.ports, reserved));
  // A Service keeps a port for as long as it lists it, even against an older one that comes to want it.
  const owners = new Map(
    allowed.flatMap(({ key, ports }) => ports.filter((port) => before.ports[port] === key).map((port) => [port, key])),
  );
  const outcomes = new Map<string, Outcome>();
  for (const wish of wishes) {
    const lost = wish.ports.find((port) => (owners.get(port) ?? wish.key) !== wish.key);
    const why = whyReserved(wish.ports, reserved) ?? (lost && `the Service ${owners.get(lost)} has port ${lost}`);
    if (why) {
      outcomes.set(wish.key, refusal('PortInUse', `${why}. ${WAY_OUT}`));
    } else {
      for (const port of wish.ports) {
        owners.set(port, wish.key);
      }
      outcomes.set(wish.key, outcomeOf(wish, situation));
    }
  }
  return { outcomes, ports: Object.fromEntries([...owners].sort()) };
}

function clashOn({ name, report, hostPorts }: Host, wish: Wish): string[] {
  return wish.ports.flatMap((port) => {
    const pod = hostPorts.get(port);
    const user = pod ? `the pod ${pod}` : report?.busyPorts.includes(port) && 'a program';
    return user ? [`${user} on ${name} has port ${port}`] : [];
  });
}

function outcomeOf(wish: Wish, situation: Situation): Outcome {
  const { requested } = wish;
  const asked = situation.hosts.filter(({ address }) => isIPv4(address) && (requested ?? address) === address);
  if (requested !== undefined && asked.length === 0) {
    const message = `spec.loadBalancerIP is ${requested}, which is no node's address, and loadBalancer.addresses is empty`;
    return refusal('AddressRefused', message);
  }
  const hosts = servingHosts(wish, asked, situation);
  if (hosts.length === 0) {
    return refusal('NoNode', whyNoHost(wish));
  }
  const clashes = hosts.flatMap((host) => clashOn(host, wish));
  // A node that has not reported to a new leader keeps what it has, and gets no port that it has not looked at.
  const isUnchanged = wish.ports.every((port) => situation.before.ports[port] === wish.key);
  const isSeenFree = ({ report, address }: Host): boolean =>
    report
      ? wish.ports.every((port) => report.freePorts.includes(port))
      : isUnchanged && wish.addresses.includes(address);
  const addresses = hosts.filter((host) => isSeenFree(host) && clashOn(host, wish).length === 0).map((h) => h.address);
  if (addresses.length > 0) {
    const but = clashes.length > 0 ? `, except where ${someOf(clashes)}` : '';
    const message = `the Service has the nodes' own addresses${but}`;
    return { addresses, reason: ON_NODES, message, warning: clashes.length > 0 };
  }
  return clashes.length > 0
    ? refusal('PortInUse', `${someOf(clashes)}. ${WAY_OUT}`)
    : { addresses, reason: 'Checking', message: 'the nodes are asked whether its ports are free', warning: false };
}
