import { isIPv6 } from 'node:net';
import { detectAddress, findHolder } from '../../../base/addresses.ts';
import { tryCommand } from '../../../base/command.ts';
import { readIfExists } from '../../../base/files.ts';
import { addressIn } from '../../../base/ranges.ts';
import { SECOND } from '../../../base/time.ts';
import { ports, tunnelPortOf } from '../../../model/ports.ts';
import {
  defineCheck,
  type Obstacle,
  type PreflightCheck,
  type Subject,
  warning,
} from '../../../runtime/checks/preflight.ts';
import { listProcesses } from '../../../runtime/processes.ts';
import { isClosed } from '../catch-all.ts';
import { BRIDGE, TUNNEL } from '../plan.ts';
import { parseSavedRules } from '../saved-rules.ts';
import { closedPorts, type Firewall, readNftRuleset } from './firewall-listings.ts';

export interface FirewallFacts {
  readonly firewalls: readonly Firewall[];
  /** The network of the node's address, where the other nodes most likely are. */
  readonly network: string;
}

/** Empty if the program is missing or fails. */
async function ask(...argv: string[]): Promise<string> {
  return (await tryCommand(argv, { timeout: 5 * SECOND }).catch(() => undefined))?.stdout ?? '';
}

async function findFirewalls(): Promise<Firewall[]> {
  const [firewalld, ufwConfig, iptables, ruleset] = await Promise.all([
    listProcesses(['firewalld']),
    readIfExists('/etc/ufw/ufw.conf'),
    // Unlike a listing of one table, this makes none.
    ask('iptables-save'),
    ask('nft', 'list', 'ruleset'),
  ]);
  const found: Firewall[] = [];
  if (firewalld.length > 0) {
    const [allowed, trusted] = await Promise.all([
      ask('firewall-cmd', '--list-all'),
      ask('firewall-cmd', '--zone=trusted', '--list-all'),
    ]);
    found.push({ name: 'firewalld', allowed, forPods: [trusted] });
  }
  if (/^ENABLED="?yes/m.test(ufwConfig ?? '')) {
    found.push({ name: 'ufw', allowed: await ask('ufw', 'status') });
  }
  const filter = parseSavedRules(iptables).flatMap(({ table, text }) => (table === 'filter' ? [text] : []));
  if (found.length === 0 && isClosed('INPUT', filter)) {
    found.push({ name: 'iptables', allowed: filter.join('\n') });
  }
  const native = readNftRuleset(ruleset);
  return native ? [...found, native] : found;
}

async function gatherFirewalls({ config, cluster, server }: Subject): Promise<FirewallFacts> {
  const firewalls = await findFirewalls();
  if (firewalls.length === 0) {
    return { firewalls, network: '' };
  }
  const address = config.node.address ?? (await detectAddress(cluster, server && [server.address]));
  const own = findHolder(address)?.network ?? `${address}/32`;
  return { firewalls, network: isIPv6(address) ? own : `${addressIn(own, 0)}/${own.split('/')[1]}` };
}

function letsPodsThrough({ name, allowed, forPods = [allowed] }: Firewall, { cluster }: Subject): boolean {
  const builtin = cluster.network === 'builtin';
  // Holdfast's own rules see to it in iptables, which ufw writes to. No rule can undo another nftables chain's refusal.
  if (builtin && (name === 'ufw' || name === 'iptables')) {
    return true;
  }
  const namesPods = (listing: string): boolean => {
    const text = listing.replace(/^.*\b(deny|reject|drop)\b.*$/gim, '');
    const hasLinks = text.includes('"holdfast*"') || (text.includes(BRIDGE) && text.includes(TUNNEL));
    return text.includes(cluster.podRange) || (builtin && hasLinks);
  };
  return /^\s*target: ACCEPT/m.test(allowed) || forPods.every(namesPods);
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
  const isSix = network.includes(':');
  if (name === 'iptables') {
    return [
      ...eachPort(
        `${isSix ? 'ip6tables' : 'iptables'} -I INPUT -s ${network} -p \${port#*/} --dport \${port%/*} -j ACCEPT`,
      ),
      ...api(`iptables -I INPUT -p tcp --dport ${ports.api} -j ACCEPT`),
      ...(builtin ? [] : ['INPUT', 'FORWARD'].map((chain) => `iptables -I ${chain} -s ${cluster.podRange} -j ACCEPT`)),
    ].join('; ');
  }
  if (name === 'nftables') {
    const pods = builtin ? `iifname { "${BRIDGE}", "${TUNNEL}" }` : `ip saddr ${cluster.podRange}`;
    const fromNodes = ['tcp', 'udp'].flatMap((protocol) => {
      const numbers = closed
        .filter((port) => port !== API_PORT && port.endsWith(protocol))
        .map((port) => Number.parseInt(port, 10));
      return numbers.length > 0
        ? [`${isSix ? 'ip6' : 'ip'} saddr ${network} ${protocol} dport { ${numbers.join(', ')} } accept`]
        : [];
    });
    const input = [...fromNodes, ...api(`tcp dport ${ports.api} accept`), `${pods} accept`];
    return `in the input chain: ${input.join('; ')}; in the forward chain: ${pods} accept; ct state established,related accept; ct status dnat accept`;
  }
  const source = `family=${isSix ? 'ipv6' : 'ipv4'} source address=${network}`;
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

const ADVICE: Readonly<Record<Firewall['name'], string>> = {
  firewalld: 'run this',
  ufw: 'run this',
  iptables: 'run this, and add the same to the rules that are loaded at boot',
  nftables: 'put these rules first in its config, and load it again',
};

export function judgeFirewalls({ firewalls, network }: FirewallFacts, subject: Subject): Obstacle[] {
  const { role, cluster } = subject;
  const needed = [
    ...[ports.daemon, ports.gossip, ports.names, ports.kubelet].map((port) => `${port}/tcp`),
    ...(role === 'server' ? [ports.api, ports.etcdPeer] : []).map((port) => `${port}/tcp`),
    ...[ports.gossip, ports.names, ...(cluster.network === 'none' ? [] : [tunnelPortOf(cluster)])].map(
      (port) => `${port}/udp`,
    ),
  ];
  return firewalls.flatMap((firewall) => {
    const { name } = firewall;
    const closed = closedPorts(firewall, needed, network);
    const lacking = letsPodsThrough(firewall, subject) ? closed : [...closed, 'traffic from pods'];
    const commands = commandsFor(name, closed, network, subject);
    const fix = `If ${network} holds all the nodes and no stranger, ${ADVICE[name]}; otherwise put each node's address in its place: ${commands}`;
    // Only a warning: a rule in another zone or chain may already let these in.
    return lacking.length === 0 ? [] : [warning(`${name} is on, and has no rule for ${lacking.join(', ')}`, fix)];
  });
}

export const firewallCheck: PreflightCheck = defineCheck('firewall', gatherFirewalls, judgeFirewalls);
