import { isIPv6 } from 'node:net';
import { detectAddress, findHolder } from '../../../base/addresses.ts';
import { tryCommand } from '../../../base/command.ts';
import { readIfExists } from '../../../base/files.ts';
import { addressIn } from '../../../base/ranges.ts';
import { SECOND } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import {
  defineCheck,
  type Obstacle,
  type PreflightCheck,
  type Subject,
  warning,
} from '../../../runtime/checks/preflight.ts';
import { listProcesses } from '../../../runtime/processes.ts';
import { BRIDGE, TUNNEL } from '../plan.ts';

export interface Firewall {
  readonly name: 'firewalld' | 'ufw';
  /** Its own listing of its rules. */
  readonly allowed: string;
}

export interface FirewallFacts {
  readonly firewalls: readonly Firewall[];
  /** The network of the node's address, where the other nodes most likely are. */
  readonly network: string;
}

async function gatherFirewalls({ config, cluster, server }: Subject): Promise<FirewallFacts> {
  const [firewalld, ufwConfig] = await Promise.all([listProcesses(['firewalld']), readIfExists('/etc/ufw/ufw.conf')]);
  const ask = async (name: Firewall['name'], argv: string[]): Promise<Firewall> => {
    const answer = await tryCommand(argv, { timeout: 5 * SECOND }).catch(() => undefined);
    return { name, allowed: answer?.stdout ?? '' };
  };
  const firewalls = await Promise.all([
    ...(firewalld.length > 0 ? [ask('firewalld', ['firewall-cmd', '--list-all'])] : []),
    ...(/^ENABLED="?yes/m.test(ufwConfig ?? '') ? [ask('ufw', ['ufw', 'status'])] : []),
  ]);
  if (firewalls.length === 0) {
    return { firewalls, network: '' };
  }
  const address = config.node.address ?? (await detectAddress(cluster, server && [server.address]));
  const own = findHolder(address)?.network ?? `${address}/32`;
  return { firewalls, network: isIPv6(address) ? own : `${addressIn(own, 0)}/${own.split('/')[1]}` };
}

/** Whether a port such as 6443/tcp is let in. firewalld writes a range as 1-9/tcp, and ufw as 1:9/tcp or 1,9/tcp. */
function isListed(wanted: string, listing: string): boolean {
  const [port, protocol] = wanted.split('/');
  const allowed = listing
    .replace(/^.*\b(deny|reject|drop)\b.*$/gim, '')
    .replace(/port="([\d-]+)" protocol="(\w+)"/g, '$1/$2');
  return [...allowed.matchAll(/(?<!\S)([\d,:-]+)\/(tcp|udp)/g)]
    .filter((rule) => rule[2] === protocol)
    .flatMap(([, ranges = '']) => ranges.split(','))
    .some((range) => {
      const [first, last = first] = range.split(/[:-]/);
      return Number(first) <= Number(port) && Number(port) <= Number(last);
    });
}

const API_PORT = `${ports.api}/tcp`;

/** Pods are trusted by the link that they come in on where that is known, since anyone can forge a source address. */
function commandsFor(name: Firewall['name'], closed: readonly string[], network: string, { cluster }: Subject): string {
  const between = closed.filter((port) => port !== API_PORT).join(' ');
  const eachPort = (command: string): string[] => (between ? [`for port in ${between}; do ${command}; done`] : []);
  const api = (command: string): string[] => (closed.includes(API_PORT) ? [command] : []);
  const builtin = cluster.network === 'builtin';
  if (name === 'ufw') {
    const pods = builtin ? [`in on ${BRIDGE}`, `in on ${TUNNEL}`] : [`from ${cluster.podRange}`];
    return [
      ...eachPort(`ufw allow from ${network} to any port \${port%/*} proto \${port#*/}`),
      ...api(`ufw allow ${API_PORT}`),
      ...pods.flatMap((origin) => [`ufw allow ${origin}`, `ufw route allow ${origin}`]),
    ].join('; ');
  }
  const source = `family=${network.includes(':') ? 'ipv6' : 'ipv4'} source address=${network}`;
  const pods = builtin ? [`interface=${BRIDGE}`, `interface=${TUNNEL}`] : [`source=${cluster.podRange}`];
  return [
    ...eachPort(
      `firewall-cmd --permanent --add-rich-rule="rule ${source} port port=\${port%/*} protocol=\${port#*/} accept"`,
    ),
    ...api(`firewall-cmd --permanent --add-port=${API_PORT}`),
    ...pods.map((origin) => `firewall-cmd --permanent --zone=trusted --add-${origin}`),
    'firewall-cmd --reload',
  ].join('; ');
}

export function judgeFirewalls({ firewalls, network }: FirewallFacts, subject: Subject): Obstacle[] {
  const { role, cluster } = subject;
  const needed = [
    ...[ports.daemon, ports.gossip, ports.names, ports.kubelet].map((port) => `${port}/tcp`),
    ...(role === 'server' ? [ports.api, ports.etcdPeer] : []).map((port) => `${port}/tcp`),
    ...[ports.gossip, ports.names, ...(cluster.network === 'none' ? [] : [ports.vxlan])].map((port) => `${port}/udp`),
  ];
  return firewalls.flatMap(({ name, allowed }) => {
    const closed = needed.filter((port) => !isListed(port, allowed));
    const commands = commandsFor(name, closed, network, subject);
    const fix = `If ${network} holds all the nodes and no stranger, run this; otherwise put each node's address in its place: ${commands}`;
    // Only a warning: a rule for a whole source or zone may already let these in.
    return closed.length === 0 ? [] : [warning(`${name} is on, and has no rule for ${closed.join(', ')}`, fix)];
  });
}

export const firewallCheck: PreflightCheck = defineCheck('firewall', gatherFirewalls, judgeFirewalls);
