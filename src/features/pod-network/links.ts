import { isIPv6 } from 'node:net';
import { runCommand } from '../../base/command.ts';
import { exists } from '../../base/files.ts';
import { podInterfaces } from './cni.ts';
import { type TunnelTables, tableChanges } from './kernel-routes.ts';
import { BRIDGE, endpointsOf, type PodNetworkPlan, TUNNEL, TUNNEL_ID } from './plan.ts';

interface LinkData {
  readonly local?: string;
  readonly local6?: string;
  readonly nf_call_iptables?: number;
  readonly nf_call_ip6tables?: number;
}

/** So that network policy holds between the pods of one node, whatever the host's sysctls say. */
const FILTERING_BRIDGE = 'bridge nf_call_iptables 1 nf_call_ip6tables 1';

interface Link {
  readonly ifname: string;
  readonly mtu: number;
  readonly address: string;
  readonly flags: readonly string[];
  readonly linkinfo?: { readonly info_data?: LinkData };
  readonly addr_info: readonly { readonly family: string; readonly local: string; readonly prefixlen: number }[];
}

async function show<T>(...argv: string[]): Promise<T[]> {
  return JSON.parse((await runCommand(argv)).trim() || '[]') as T[];
}

async function batch(program: 'ip' | 'bridge', lines: readonly string[]): Promise<void> {
  if (lines.length > 0) {
    await runCommand([program, '-force', '-batch', '-'], { input: `${lines.join('\n')}\n` });
  }
}

/** Brings the bridge and the tunnel to the plan. Returns the commands that it took. */
export async function ensureLinks(plan: PodNetworkPlan): Promise<string[]> {
  const links = new Map(
    (await show<Link>('ip', '-json', '-details', 'address', 'show')).map((link) => [link.ifname, link]),
  );
  const own = endpointsOf(plan.podRange);
  // Other nodes take only packets that come from the node's address, whichever source the host's routes would choose.
  const tunnelType = `vxlan id ${TUNNEL_ID} dstport ${plan.tunnelPort} nolearning local ${plan.address}`;
  const devices = [
    { name: BRIDGE, type: FILTERING_BRIDGE, mac: own.bridgeMac, address: own.bridgeAddress },
    { name: TUNNEL, type: tunnelType, mac: own.tunnelMac, address: `${own.tunnelAddress}/32` },
  ];
  const lines: string[] = [];
  const { local, local6 } = links.get(TUNNEL)?.linkinfo?.info_data ?? {};
  if (links.has(TUNNEL) && (local ?? local6) !== plan.address) {
    if (isIPv6(plan.address) === (local6 !== undefined)) {
      lines.push(`link set ${TUNNEL} type vxlan local ${plan.address}`);
    } else {
      // The kernel cannot change a tunnel's family.
      lines.push(`link delete ${TUNNEL}`);
      links.delete(TUNNEL);
    }
  }
  const bridge = links.get(BRIDGE)?.linkinfo?.info_data;
  if (bridge?.nf_call_iptables === 0 || bridge?.nf_call_ip6tables === 0) {
    lines.push(`link set ${BRIDGE} type ${FILTERING_BRIDGE}`);
  }
  for (const { name, type, mac, address } of devices) {
    const link = links.get(name);
    if (link === undefined) {
      lines.push(`link add ${name} address ${mac} type ${type}`);
    }
    if (link?.mtu !== plan.mtu || link.address !== mac || !link.flags.includes('UP')) {
      lines.push(`link set ${name} address ${mac} mtu ${plan.mtu} up`);
    }
    const held = (link?.addr_info ?? [])
      .filter((info) => info.family === 'inet')
      .map((info) => `${info.local}/${info.prefixlen}`);
    lines.push(...held.filter((other) => other !== address).map((other) => `address delete ${other} dev ${name}`));
    if (!held.includes(address)) {
      lines.push(`address replace ${address} dev ${name}`);
    }
  }
  if (!links.has(BRIDGE)) {
    // Running pods lost their bridge when it was deleted.
    for (const name of (await podInterfaces()).filter((name) => links.has(name))) {
      lines.push(`link set ${name} master ${BRIDGE}`, `link set ${name} type bridge_slave hairpin on`);
    }
  }
  await batch('ip', lines);
  return lines;
}

/** Brings the routes to other nodes' pods to the plan. Returns the commands that it took. */
export async function ensureRoutes(plan: PodNetworkPlan): Promise<string[]> {
  const found: TunnelTables = {
    routes: await show('ip', '-4', '-json', 'route', 'show', 'dev', TUNNEL),
    neighbours: await show('ip', '-4', '-json', 'neighbour', 'show', 'dev', TUNNEL, 'nud', 'permanent'),
    forwarding: await showForwarding(),
  };
  const { ip, bridge } = tableChanges(plan, found);
  await batch('bridge', bridge);
  await batch('ip', ip);
  return [...bridge, ...ip];
}

/** `ensureRoutes` for a caller that knows the routes and neighbours to be unchanged, which /proc can tell. */
export async function checkForwarding(plan: PodNetworkPlan): Promise<string[]> {
  const found: TunnelTables = { routes: [], neighbours: [], forwarding: await showForwarding() };
  return tableChanges(plan, found).bridge.length === 0 ? [] : ensureRoutes(plan);
}

function showForwarding(): Promise<TunnelTables['forwarding']> {
  return show('bridge', '-json', 'fdb', 'show', 'dev', TUNNEL);
}

export async function presentLinks(): Promise<string[]> {
  const present = await Promise.all([BRIDGE, TUNNEL].map((name) => exists(`/sys/class/net/${name}`)));
  return [BRIDGE, TUNNEL].filter((_, index) => present[index]);
}

/** Their addresses and routes go with them. */
export async function removeLinks(): Promise<void> {
  const lines = (await presentLinks()).map((name) => `link delete ${name}`);
  await batch('ip', lines);
}
