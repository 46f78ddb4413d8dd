/** The hub is host 1 on every network. Nodes start at 11, and new addresses are handed out from 101 on. */
export const HUB_HOST = 1;
export const FIRST_NODE_HOST = 11;
const FIRST_SPARE_HOST = 101;
const LAST_SPARE_HOST = 254;

/** slirp4netns answers DNS here. */
const OUTSIDE_RESOLVER = '10.0.2.3';

export function addressOf(network: number, host: number): string {
  return `192.168.${240 + network}.${host}`;
}

/** A node keeps its MAC addresses for life, as a machine does, so that its neighbours' ARP caches stay right. */
export function macOf(network: number, host: number): string {
  return ['02:48:46:00', ...[network, host].map((byte) => byte.toString(16).padStart(2, '0'))].join(':');
}

/** The next host number after `last` that no node has. It goes round, so an old address stays unused for long. */
export function nextSpareHost(last: number, taken: readonly number[]): number {
  let host = last;
  do {
    host = host < FIRST_SPARE_HOST || host >= LAST_SPARE_HOST ? FIRST_SPARE_HOST : host + 1;
  } while (taken.includes(host));
  return host;
}

export function resolverOf(plan: { readonly internet: boolean }): string {
  return plan.internet ? OUTSIDE_RESOLVER : addressOf(0, HUB_HOST);
}
