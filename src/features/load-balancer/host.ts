// What a node tells the leader of its host.
import { isIPv4 } from 'node:net';
import { defaultRouters, offeredAddresses } from '../../base/addresses.ts';
import { readIfExists } from '../../base/files.ts';
import { type Protocol, parseListeners } from '../../base/sockets.ts';
import type { ClusterRecord } from '../../runtime/state.ts';
import type { Report } from './routes.ts';

export async function describeHost(cluster: ClusterRecord): Promise<Report> {
  return {
    networks: offeredAddresses(cluster).flatMap(({ address, network }) => (isIPv4(address) ? [network] : [])),
    routers: (await defaultRouters()).map(({ address }) => address),
    busyPorts: [],
    freePorts: [],
    taken: [],
  };
}

/** The ports in /proc/net/tcp or its kin that are open at this address. A resolver on 127.0.0.53 is in nobody's way. */
export function portsOpenAt(address: string, table: string, protocol: Protocol): string[] {
  const hex = Buffer.from(address.split('.').map(Number).reverse()).toString('hex');
  const reachable = new RegExp(`^ *\\d+: (0+|(0{16}FFFF0000)?(0{8}|${hex})):\\w+ 0+:0000 .*`, 'gim');
  return parseListeners((table.match(reachable) ?? []).join('\n'), protocol).map(({ port }) => `${port}/${protocol}`);
}

/** Which of these ports a program of the host listens on. */
export async function findListened(address: string, wanted: readonly string[]): Promise<string[]> {
  const open: string[] = [];
  for (const protocol of (['tcp', 'udp'] as const).filter((each) => wanted.some((port) => port.endsWith(each)))) {
    for (const family of ['', '6']) {
      open.push(...portsOpenAt(address, (await readIfExists(`/proc/net/${protocol}${family}`)) ?? '', protocol));
    }
  }
  return wanted.filter((port) => open.includes(port));
}
