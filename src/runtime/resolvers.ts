// The host's own name servers, and how its CoreDNS gets to them.
import { isIP, isIPv4 } from 'node:net';
import { readIfExists } from '../base/files.ts';
import { hostPort } from '../model/names.ts';
import { paths } from '../model/paths.ts';
import { ports } from '../model/ports.ts';

/** CoreDNS imports the files that are here on its own host, and reloads when they change. */
export const FORWARD_FOLDER: string = `${paths.programs}/coredns`;
/** The name under which the Corefile imports the rule for outside names. */
export const FORWARD_RULE = '/etc/coredns/forward';
/** CoreDNS refuses a rule with more than 15. */
const MOST_SERVERS = 8;

/** Takes the text of a resolv.conf. */
export function parseNameServers(text: string): string[] {
  const servers = [...text.matchAll(/^nameserver[ \t]+([^\s#;]+)/gm)].map(([, server = '']) => server);
  return servers.filter((server) => isIP(server) !== 0);
}

export async function readNameServers(path: string): Promise<string[]> {
  return parseNameServers((await readIfExists(path)) ?? '');
}

/** Inside a pod, loopback is the pod itself, and there is no IPv6. */
function podsCanReach(server: string): boolean {
  return isIPv4(server) && !/^(127|0)\./.test(server);
}

/** Those that the daemon asks on behalf of CoreDNS. A file that names none means the local one, as it does to libc. */
export function relayedServers(servers: readonly string[]): string[] {
  return servers.length === 0 ? ['127.0.0.1'] : servers.filter((server) => !podsCanReach(server));
}

/** CoreDNS's rule for outside names: the host's servers in their order, with the daemon in place of any that is relayed. */
export function forwardRule(servers: readonly string[], nodeAddress: string): string {
  const relay = hostPort(nodeAddress, ports.names);
  const targets = servers.length === 0 ? [relay] : servers.map((server) => (podsCanReach(server) ? server : relay));
  const list = [...new Set(targets)].slice(0, MOST_SERVERS).join(' ');
  return `(${FORWARD_RULE}) {\n    forward . ${list} {\n        policy sequential\n    }\n}\n`;
}
