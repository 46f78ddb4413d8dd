import { createSocket } from 'node:dgram';
import { BlockList, isIP, isIPv6, SocketAddress } from 'node:net';
import { networkInterfaces } from 'node:os';
import { tryCommand } from './command.ts';
import { Failure } from './errors.ts';
import { readIfExists } from './files.ts';
import { remembering } from './remember.ts';

interface Ranges {
  readonly podRange: string;
  readonly serviceRange: string;
}

const NEVER_A_NODE = ['127.0.0.0/8', '169.254.0.0/16', '0.0.0.0/8', '224.0.0.0/3', '::/127', 'fe80::/10', 'ff00::/8'];
const CONTAINER_LINKS = /^(docker|br-[0-9a-f]{12}|virbr|veth|cni|podman|cali|cilium_|lxc|flannel|kube-|nodelocal)/;

function blockListOf(ranges: readonly string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const range of ranges) {
    const [first = '', length] = range.split('/');
    list.addSubnet(first, Number(length), isIPv6(first) ? 'ipv6' : 'ipv4');
  }
  return (address) => list.check(address, isIPv6(address) ? 'ipv6' : 'ipv4');
}

export function isInNetwork(address: string, network: string): boolean {
  return blockListOf([network])(address);
}

/** The daemon asks about the same ranges every few seconds. */
const excluding = remembering(2, (ranges) => blockListOf([...NEVER_A_NODE, ...ranges.split(' ')]));

/** Whether other hosts could reach a node at this address. */
export function canBeNodeAddress(address: string, ranges: Ranges): boolean {
  return isIP(address) !== 0 && !excluding(`${ranges.podRange} ${ranges.serviceRange}`)(address);
}

export interface LinkAddress {
  readonly address: string;
  readonly link: string;
  /** The address with its prefix length. */
  readonly network: string;
}

/** Marks an address that moves between hosts. A label has 15 characters, and older iproute2 wants the link's name first. */
export function floatingLabel(link: string): string {
  return `${link.slice(0, 14)}:hf`.slice(0, 15);
}

export function isFloatingLabel(label: string): boolean {
  return label === floatingLabel(label.replace(/:.*/, ''));
}

/** Node lists only links that are up and have a carrier. A floating address is not the host's own. */
function linkAddresses(): LinkAddress[] {
  const own = Object.entries(networkInterfaces()).filter(([label]) => !isFloatingLabel(label));
  return own.flatMap(([label, addresses = []]) =>
    // An address may carry a label, such as eth0:1.
    addresses.map(({ address, cidr }) => ({
      address,
      link: label.replace(/:.*/, ''),
      network: cidr ?? `${address}/32`,
    })),
  );
}

/** The working link that has an address, however that is spelt. */
export function findHolder(address: string): LinkAddress | undefined {
  const wanted = isIPv6(address) ? new SocketAddress({ address, family: 'ipv6' }).address : address;
  return linkAddresses().find((each) => each.address === wanted);
}

/** The addresses on working links that a node could have. */
export function offeredAddresses(ranges: Ranges): LinkAddress[] {
  return linkAddresses().filter(
    ({ address, link }) => !CONTAINER_LINKS.test(link) && canBeNodeAddress(address, ranges),
  );
}

/** The host's own addresses on links that are up, IPv4 first. */
export function hostAddresses(ranges: Ranges): string[] {
  const all = offeredAddresses(ranges).map(({ address }) => address);
  const ipv4 = all.filter((address) => !isIPv6(address));
  // Beside IPv4, IPv6 addresses are mostly temporary ones that change daily.
  return ipv4.length > 0 ? ipv4 : all;
}

/** Whether the host has an address, even on a link whose cable is out. */
export async function hasAddress(address: string): Promise<boolean> {
  if (findHolder(address)) {
    return true;
  }
  const { stdout } = await tryCommand(['ip', '-oneline', 'address', 'show', 'to', address]);
  return stdout.trim() !== '' && !stdout.split(/[\s\\]/).some(isFloatingLabel);
}

/** The address that this host would use toward a peer. Connecting a datagram socket sends nothing. */
function sourceToward(peer: string): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = createSocket(isIPv6(peer) ? 'udp6' : 'udp4');
    const finish = (error?: Error): void => {
      resolve(error ? undefined : socket.address().address);
      socket.close();
    };
    socket.once('error', finish);
    socket.connect(9, peer, finish);
  });
}

export interface Router {
  readonly address: string;
  readonly link: string;
}

/** The gateways of the IPv4 default routes, the preferred one first. */
export async function defaultRouters(): Promise<Router[]> {
  const routes = ((await readIfExists('/proc/net/route')) ?? '').split('\n').map((line) => line.split('\t'));
  return routes
    .filter((fields) => fields[1] === '00000000' && fields[7] === '00000000' && fields[2] !== '00000000')
    .sort((one, other) => Number(one[6]) - Number(other[6]))
    .map(([link = '', , gateway = '']) => ({ address: [...Buffer.from(gateway, 'hex').reverse()].join('.'), link }));
}

/** The address facing the given peers; failing that, the one facing the default gateway; failing that, the first. */
export async function detectAddress(ranges: Ranges, peers: readonly string[] = []): Promise<string> {
  const gateway = (await defaultRouters())[0]?.address;
  for (const peer of [...peers.filter((entry) => isIP(entry)), ...(gateway ? [gateway] : [])]) {
    const source = await sourceToward(peer);
    if (source && canBeNodeAddress(source, ranges)) {
      return source;
    }
  }
  const [first] = hostAddresses(ranges);
  if (!first) {
    throw new Failure('this host has no address at which others could reach it', {
      fix: 'Bring a network link up, with an address outside the pod and service ranges.',
    });
  }
  return first;
}
