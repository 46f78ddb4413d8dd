import { isIP } from 'node:net';
import { compareText } from '../../base/text.ts';

export interface NamedNode {
  readonly name: string;
  readonly role: 'server' | 'worker';
  readonly address: string;
}

/** The names of one cluster. The hosts file and the DNS server both answer from it. */
export interface Zone {
  /** Such as "internal.holdfast.k8s.local". */
  readonly origin: string;
  /** Addresses by full name, in lower case. */
  readonly records: ReadonlyMap<string, readonly string[]>;
}

const API_LABEL = 'api';
const LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

function isHostName(name: string): boolean {
  return name.length <= 253 && name.split('.').every((label) => LABEL.test(label));
}

/**
 * Leaves out whatever is not a plain name and address, since both came over the network.
 * Until some server is known to be live, as at a cold boot, the API's name gives all of them.
 */
export function buildZone(origin: string, nodes: readonly NamedNode[], liveServers: readonly string[]): Zone {
  const valid = nodes
    .filter(({ name }) => name !== API_LABEL && isHostName(`${name}.${origin}`))
    .filter(({ address }) => isIP(address) !== 0 && !address.includes('%'))
    .sort((first, second) => compareText(first.name, second.name));
  const servers = valid.filter(({ role }) => role === 'server');
  const live = servers.filter(({ name }) => liveServers.includes(name));
  const records = new Map<string, readonly string[]>();
  if (servers.length > 0) {
    const addresses = (live.length > 0 ? live : servers).map(({ address }) => address);
    records.set(`${API_LABEL}.${origin}`, [...new Set(addresses)]);
  }
  // Servers go in first, so that no worker can take the name of one.
  for (const { name, address } of [...servers, ...valid]) {
    if (!records.has(`${name}.${origin}`)) {
      records.set(`${name}.${origin}`, [address]);
    }
  }
  return { origin, records };
}
