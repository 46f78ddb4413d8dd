// What each kind of firewall says of itself, brought to one form.
import { findCatchAll, rulesOf } from '../catch-all.ts';

export interface Firewall {
  readonly name: 'firewalld' | 'ufw' | 'iptables' | 'nftables';
  /** Its own listing of its rules for packets to this host. */
  readonly allowed: string;
  /** Where pods must be named, if not in `allowed`: firewalld's trusted zone, or nftables' closed chains. */
  readonly forPods?: readonly string[];
}

interface PortRule {
  readonly allows: boolean;
  /** Undefined for both. */
  readonly protocol: string | undefined;
  /** Such as "22,6440:6453" or "22, 6440-6453". */
  readonly ports: string;
}

const ALL_PORTS = '1-65535';

function readFirewalld(line: string, network: string): PortRule[] {
  const allows = !/\b(reject|drop)\b/.test(line);
  const source = /source address="([^"]+)"/.exec(line)?.[1];
  if (/^\s*(source|forward)-ports:/.test(line) || (!allows && source && source !== network)) {
    return [];
  }
  if (/^\s*target: ACCEPT/.test(line) || line.endsWith(`address="${network}" accept`)) {
    return [{ allows, protocol: undefined, ports: ALL_PORTS }];
  }
  const plain = line.replace(/port="([\d-]+)" protocol="(\w+)"/, '$1/$2');
  return [...plain.matchAll(/(?<!\S)([\d-]+)\/(tcp|udp)/g)].map(([, ports = '', protocol]) => ({
    allows,
    protocol,
    ports,
  }));
}

function readUfw(line: string, network: string): PortRule[] {
  const [, to = '', action, direction, from = ''] =
    /^(.+?) +(ALLOW|LIMIT|DENY|REJECT)(?: (IN|OUT|FWD))?(?: +(\S+))?/.exec(line) ?? [];
  const allows = action === 'ALLOW' || action === 'LIMIT';
  const isForNodes = ['', 'Anywhere', network].includes(from);
  if (direction === 'OUT' || direction === 'FWD' || (to.includes('(v6)') && !network.includes(':'))) {
    return [];
  }
  if (to === 'Anywhere') {
    return isForNodes ? [{ allows, protocol: undefined, ports: ALL_PORTS }] : [];
  }
  const [, ports, protocol] = /(?<!\S)([\d,:]+)(?:\/(tcp|udp))?(?!\S)/.exec(to) ?? [];
  return ports && (allows || isForNodes) ? [{ allows, protocol, ports }] : [];
}

function readIptables(line: string, network: string): PortRule[] {
  if (line === `-A INPUT -s ${network} -j ACCEPT`) {
    return [{ allows: true, protocol: undefined, ports: ALL_PORTS }];
  }
  const [, protocol, ports] = /-p (tcp|udp) .*(?<!! )--dports? ([\d,:]+) .*-j ACCEPT$/.exec(line) ?? [];
  return ports ? [{ allows: true, protocol, ports }] : [];
}

function readNftables(line: string, network: string): PortRule[] {
  if (line.trim() === `ip saddr ${network} accept`) {
    return [{ allows: true, protocol: undefined, ports: ALL_PORTS }];
  }
  const [, protocol, set, one] = /\b(?:(tcp|udp)|th) dport (?:\{([^}]*)\}|([\d-]+)).* accept\b/.exec(line) ?? [];
  const ports = set ?? one;
  return ports ? [{ allows: true, protocol, ports }] : [];
}

/** In the order in which they apply. */
function portRulesOf({ name, allowed }: Firewall, network: string): PortRule[] {
  const lines = allowed.split('\n');
  switch (name) {
    case 'firewalld':
      // It puts a zone's refusals first.
      return lines.flatMap((line) => readFirewalld(line, network)).sort((a, b) => Number(a.allows) - Number(b.allows));
    case 'ufw':
      return lines.flatMap((line) => readUfw(line, network));
    case 'iptables': {
      const catchAll = findCatchAll('INPUT', lines);
      const unreached = catchAll < 0 ? [] : rulesOf('INPUT', lines).slice(catchAll);
      const reached = lines.filter((line) => !unreached.includes(line) && !/^-A (FORWARD|OUTPUT|HOLDFAST-)/.test(line));
      return reached.flatMap((line) => readIptables(line, network));
    }
    case 'nftables':
      return lines.flatMap((line) => readNftables(line, network));
  }
}

/** Of ports such as 6443/tcp, those that the nodes in `network` are not let in at. */
export function closedPorts(firewall: Firewall, wanted: readonly string[], network: string): string[] {
  const rules = portRulesOf(firewall, network);
  return wanted.filter((each) => {
    const [port, protocol] = each.split('/');
    const holdsPort = (range: string): boolean => {
      const [first, last = first] = range.split(/[:-]/);
      return Number(first) <= Number(port) && Number(port) <= Number(last);
    };
    return !rules.find((rule) => (rule.protocol ?? protocol) === protocol && rule.ports.split(',').some(holdsPort))
      ?.allows;
  });
}

/** Takes the output of `nft list ruleset`. iptables' and firewalld's chains are judged through those programs. */
export function readNftRuleset(ruleset: string): Firewall | undefined {
  const closed = ruleset
    .split(/^table /m)
    .filter((table) => !/^\w+ firewalld /.test(table))
    .flatMap((table) => table.match(/^\tchain (?!INPUT |FORWARD )[\s\S]*?^\t\}/gm) ?? [])
    .filter((chain) => /hook (input|forward) /.test(chain))
    .filter((chain) =>
      /policy drop;|^\t\t(counter packets \d+ bytes \d+ |log( prefix ".*")? )*(drop|reject)\b/m.test(chain),
    );
  if (closed.length === 0) {
    return undefined;
  }
  const input = closed.filter((chain) => chain.includes('hook input '));
  return { name: 'nftables', allowed: input.join('\n') || `th dport ${ALL_PORTS} accept`, forPods: closed };
}
