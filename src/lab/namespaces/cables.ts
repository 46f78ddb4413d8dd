import { runCommand } from '../../base/command.ts';
import { addressOf, HUB_HOST, macOf } from '../addresses.ts';
import { applyLink, eachNetwork, portOf, type Wiring } from '../hub/network.ts';

/** Gives the node whose first process is `pid` its interfaces. */
export async function plugIn(node: Wiring, pid: number): Promise<void> {
  const cables = eachNetwork(node.networks, (network) => [
    `link add ${portOf(node, network)} up type veth peer eth${network} address ${macOf(network, node.serial)} netns ${pid}`,
  ]);
  await runCommand(['ip', '-batch', '-'], { input: cables });
  await applyLink(node);
  await applyAddresses(node, pid);
}

/** Sets the addresses of the first few networks. */
export async function applyAddresses(node: Wiring, pid: number, networks: number = node.networks): Promise<void> {
  const interfaces = eachNetwork(networks, (network) => [
    `address flush dev eth${network} scope global`,
    ...(node.unaddressed && network === 0 ? [] : [`address add ${addressOf(network, node.host)}/24 dev eth${network}`]),
    `link set eth${network} up`,
  ]);
  const route = node.unaddressed ? '' : `route replace default via ${addressOf(0, HUB_HOST)}\n`;
  const input = `link set lo up\n${interfaces}${route}`;
  await runCommand(['nsenter', '--target', String(pid), '--net', 'ip', '-batch', '-'], { input });
}
