import { createSocket } from 'node:dgram';
import { Resolver } from 'node:dns/promises';
import { codeOf, messageOf } from '../../../base/errors.ts';
import { addressIn } from '../../../base/ranges.ts';
import { knock } from '../../../base/sockets.ts';
import { SECOND } from '../../../base/time.ts';
import { clusterDnsAddress } from '../../../model/names.ts';
import type { ClusterRecord } from '../../../runtime/state.ts';
import type { Target } from '../routes.ts';

// What a node tries for `holdfast validate`. It goes by the same packet rules and tunnel as a pod's traffic.

/** Tries the API's Service, and its name at the DNS Service. Returns what did not work. */
export async function tryServices(cluster: ClusterRecord): Promise<string[]> {
  const [api, dns] = [addressIn(cluster.serviceRange, 1), clusterDnsAddress(cluster)];
  const name = `kubernetes.default.svc.${cluster.dnsDomain}`;
  const resolver = new Resolver({ timeout: 700, tries: 2 });
  resolver.setServers([dns]);
  const [answer, found] = await Promise.all([
    knock(api, 443, 2 * SECOND),
    resolver.resolve4(name).catch((error: unknown) => [codeOf(error) ?? messageOf(error)]),
  ]);
  return [
    ...(answer === 'open' ? [] : [`it cannot reach the Service default/kubernetes at ${api}:443 (${answer})`]),
    ...(found.includes(api) ? [] : [`it cannot resolve the DNS name ${name} at ${dns} (${found.join(', ')})`]),
  ];
}

const IP_AND_UDP_HEADERS = 28;
const ROUNDS = 3;
/** Linux sends one such ICMP answer a second to each host, once a burst of six is spent. */
const ROUND_TIME = 600;

/** Whether a datagram arrives, which the far host shows by refusing it: nothing listens on the port. */
function arrives({ address, port }: Target, size: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = createSocket('udp4');
    const settle = (arrived: boolean): void => {
      clearTimeout(timer);
      socket.close();
      resolve(arrived);
    };
    const timer = setTimeout(settle, ROUND_TIME, false);
    socket.once('error', (error) => settle(codeOf(error) === 'ECONNREFUSED'));
    socket.once('connect', () => socket.send(Buffer.alloc(size), () => {}));
    socket.connect(port, address);
  });
}

/**
 * Whether a packet of `mtu` bytes is lost where a small one arrives. It is UDP, since TCP would agree on smaller
 * packets. Behind a firewall that drops both, nothing can be told.
 */
export async function losesFullSize(target: Target, mtu: number): Promise<boolean> {
  let smallArrived = false;
  for (let round = 0; round < ROUNDS; round++) {
    // The large one goes first, so that it is the one to be answered when answers are rationed.
    const large = arrives(target, mtu - IP_AND_UDP_HEADERS);
    const small = round > 0 && arrives(target, 1);
    if (await large) {
      return false;
    }
    smallArrived ||= await small;
  }
  return smallArrived;
}
