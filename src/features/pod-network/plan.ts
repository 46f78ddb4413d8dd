import { isIP, isIPv4 } from 'node:net';
import { Failure } from '../../base/errors.ts';
import { addressIn, describeRangeFault, rangesOverlap } from '../../base/ranges.ts';

export const BRIDGE = 'holdfast0';
export const TUNNEL = 'holdfast-vxlan';
export const TUNNEL_ID = 6440;
/** The network's name in CNI config, in the runtime's result cache and in host port rules. */
export const CNI_NETWORK = 'holdfast';

export interface PodHost {
  readonly address: string;
  /** The node's own share of the cluster's pod range. */
  readonly podRange: string;
}

/** All that this node's pod network is made from. */
export interface PodNetworkPlan extends PodHost {
  readonly clusterRange: string;
  readonly serviceRange: string;
  readonly mtu: number;
  readonly tunnelPort: number;
  readonly peers: readonly PodHost[];
}

/** A range needs room for the tunnel's address, the gateway and a pod. */
function isUsable(range: string): boolean {
  return describeRangeFault(range, 0, 30) === undefined;
}

function requireUsable(range: string): void {
  if (!isUsable(range)) {
    throw new Failure(`the built-in pod network needs IPv4 ranges, and "${range}" is not one`, {
      fix: 'Use an IPv4 range, or set "network: none" and install another pod network.',
    });
  }
}

function prefixOf(range: string): number {
  return Number(range.split('/')[1]);
}

function macOf(address: string): string {
  const bytes = [0x02, 0x68, ...address.split('.').map(Number)];
  return bytes.map((byte) => byte.toString(16).padStart(2, '0')).join(':');
}

/** The addresses of a node's two devices. They follow from its range, so that nodes need not exchange them. */
export interface Endpoints {
  readonly tunnelAddress: string;
  readonly tunnelMac: string;
  /** The pods' gateway, with the range's prefix length. */
  readonly bridgeAddress: string;
  readonly bridgeMac: string;
}

export function endpointsOf(podRange: string): Endpoints {
  requireUsable(podRange);
  const tunnelAddress = addressIn(podRange, 0);
  const gateway = addressIn(podRange, 1);
  return {
    tunnelAddress,
    tunnelMac: macOf(tunnelAddress),
    bridgeAddress: `${gateway}/${prefixOf(podRange)}`,
    bridgeMac: macOf(gateway),
  };
}

/** The peers that can be routed to: each with a range of its own, of the usual size, inside the cluster's. */
export function routablePeers(plan: PodNetworkPlan): PodHost[] {
  requireUsable(plan.clusterRange);
  requireUsable(plan.podRange);
  const taken = new Set([addressIn(plan.podRange, 0)]);
  return plan.peers.filter(({ address, podRange }) => {
    if (!isUsable(podRange) || prefixOf(podRange) !== prefixOf(plan.podRange)) {
      return false;
    }
    const first = addressIn(podRange, 0);
    const reachable = isIP(address) === isIP(plan.address) && !address.includes('%') && address !== plan.address;
    if (!reachable || taken.has(first) || !rangesOverlap(first, plan.clusterRange)) {
      return false;
    }
    taken.add(first);
    return true;
  });
}

/** What is left for pods after the outer IP, UDP and VXLAN headers and the inner Ethernet header. */
export function podMtu(linkMtu: number, nodeAddress: string): number {
  return Math.min(linkMtu, 65535) - (isIPv4(nodeAddress) ? 50 : 70);
}
