import { endpointsOf, type PodNetworkPlan, routablePeers, TUNNEL } from './plan.ts';

/** The tunnel's three tables, in the shape that iproute2 prints with -json. */
export interface TunnelTables {
  readonly routes: readonly { readonly dst: string; readonly gateway?: string }[];
  readonly neighbours: readonly { readonly dst: string; readonly lladdr?: string }[];
  readonly forwarding: readonly { readonly mac: string; readonly dst?: string }[];
}

/** Lines for `ip -batch` and `bridge -batch`. */
export interface TableChanges {
  readonly ip: readonly string[];
  readonly bridge: readonly string[];
}

/**
 * A packet for another node's pod takes three look-ups: the route gives that node's tunnel address, the neighbour
 * table its MAC, and the forwarding table the address of the node. Nothing is learnt or flooded.
 */
export function tableChanges(plan: PodNetworkPlan, found: TunnelTables): TableChanges {
  const peers = routablePeers(plan).map((peer) => ({ ...peer, ...endpointsOf(peer.podRange) }));
  const routes = new Map(found.routes.map(({ dst, gateway }) => [dst, gateway]));
  const neighbours = new Map(found.neighbours.map(({ dst, lladdr }) => [dst, lladdr]));
  const forwarding = new Map(found.forwarding.map(({ mac, dst }) => [mac, dst]));
  const ip: string[] = [];
  const bridge: string[] = [];
  for (const { address, podRange, tunnelAddress, tunnelMac } of peers) {
    if (forwarding.get(tunnelMac) !== address) {
      bridge.push(`fdb replace ${tunnelMac} dev ${TUNNEL} dst ${address} self permanent`);
    }
    if (neighbours.get(tunnelAddress) !== tunnelMac) {
      ip.push(`neighbour replace ${tunnelAddress} lladdr ${tunnelMac} dev ${TUNNEL} nud permanent`);
    }
    if (routes.get(podRange) !== tunnelAddress) {
      ip.push(`route replace ${podRange} via ${tunnelAddress} dev ${TUNNEL} onlink`);
    }
    forwarding.delete(tunnelMac);
    neighbours.delete(tunnelAddress);
    routes.delete(podRange);
  }
  // The kernel looks for a route before kube-proxy's rules rewrite a Service address, and a host may have no default.
  if (!routes.delete(plan.serviceRange)) {
    ip.push(`route replace ${plan.serviceRange} dev ${TUNNEL}`);
  }
  ip.push(...[...routes.keys()].map((range) => `route delete ${range} dev ${TUNNEL}`));
  ip.push(...[...neighbours.keys()].map((address) => `neighbour delete ${address} dev ${TUNNEL}`));
  bridge.push(...[...forwarding.keys()].map((mac) => `fdb delete ${mac} dev ${TUNNEL} self`));
  return { ip, bridge };
}
