import { writeFile } from 'node:fs/promises';
import { runCommand, tryCommand } from '../../base/command.ts';
import { addressOf, HUB_HOST, macOf } from '../addresses.ts';
import type { Plan } from '../plan.ts';
import type { Link } from '../protocol.ts';

/** A node's place on the lab's networks. */
export interface Wiring {
  readonly name: string;
  readonly networks: number;
  /** The host number that it was born with, which fixes its MAC addresses. */
  readonly serial: number;
  host: number;
  link: Link;
  loss: number;
  unaddressed: boolean;
}

export function eachNetwork(networks: number, lines: (network: number) => string[]): string {
  return `${Array.from({ length: networks }, (_, network) => lines(network).join('\n')).join('\n')}\n`;
}

/** The hub's end of a node's cable. */
export function portOf(node: Wiring, network: number): string {
  return `${node.name}-${network}`;
}

/** Makes the bridges, in the hub's own network namespace. */
export async function createNetworks(plan: Plan): Promise<void> {
  const bridges = eachNetwork(plan.networks, (network) => [
    `link add connected${network} address ${macOf(network, HUB_HOST)} up type bridge`,
    `link add apart${network} up type bridge`,
    `address add ${addressOf(network, HUB_HOST)}/24 dev connected${network}`,
  ]);
  await runCommand(['ip', '-batch', '-'], { input: `link set lo up\n${bridges}` });
  // With no way out, a router at least says so at once, where silence would make every client wait.
  await writeFile('/proc/sys/net/ipv4/ip_forward', '1');
  await writeFile('/proc/sys/net/ipv4/icmp_ratelimit', '0');
  // Otherwise the router would answer ARP on the loose end of a cable that was cut.
  await writeFile('/proc/sys/net/ipv4/conf/all/arp_ignore', '1');
  if (plan.internet) {
    const masquerade = 'chain out { type nat hook postrouting priority 100; oifname "tap0" masquerade; }';
    await runCommand(['nft', '-f', '-'], { input: `table ip outside {\n${masquerade}\n}\n` });
  }
}

/** Removes the node's cables, if it has any. */
export async function unplug(node: Wiring): Promise<void> {
  const input = eachNetwork(node.networks, (network) => [`link delete ${portOf(node, network)}`]);
  await tryCommand(['ip', '-force', '-batch', '-'], { input });
}

/** A cut node keeps its carrier, so it learns of the fault only by the silence. */
export async function applyLink(node: Wiring): Promise<void> {
  const input = eachNetwork(node.networks, (network) => [
    `link set ${portOf(node, network)} ${node.link === 'cut' ? 'nomaster' : `master ${node.link}${network}`}`,
  ]);
  await runCommand(['ip', '-batch', '-'], { input });
}

/** Drops packets at random as they cross the bridges. Rules go by port name, so they outlast a node's reboot. */
export async function applyLoss(nodes: readonly Wiring[]): Promise<void> {
  const rules = nodes
    .filter((node) => node.loss > 0)
    .flatMap((node) =>
      ['iifname', 'oifname'].map((side) => `${side} "${node.name}-*" numgen random mod 100 < ${node.loss} drop`),
    );
  const chain = `chain forward {\ntype filter hook forward priority 0\n${rules.join('\n')}\n}`;
  await runCommand(['nft', '-f', '-'], {
    input: `table bridge loss\ndelete table bridge loss\ntable bridge loss {\n${chain}\n}\n`,
  });
}
