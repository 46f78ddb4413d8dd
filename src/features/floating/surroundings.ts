import { isIPv4 } from 'node:net';
import type { LinkAddress, Router } from '../../base/addresses.ts';
import { rangeContains } from '../../base/ranges.ts';
import type { Claim } from './claim.ts';
import type { Seat } from './election.ts';
import type { Witnesses } from './witnesses.ts';

export interface Host {
  readonly name: string;
  readonly own: readonly (LinkAddress & { readonly mac: string })[];
  readonly routers: readonly Router[];
  readonly members: readonly { readonly name: string; readonly address: string }[];
}

export interface Surroundings {
  readonly seats: readonly Seat[];
  readonly witnesses: Witnesses;
  /** The link of each seat and witness. */
  readonly links: ReadonlyMap<string, string>;
}

/** Places this node's claims, and its witnesses, on the host's links. */
export function surroundingsOf(claims: readonly Claim[], { name, own, routers, members }: Host): Surroundings {
  const links = new Map<string, string>();
  const place = (address: string): Host['own'][number] | undefined => {
    const isOwn = own.some((each) => each.address === address);
    const found = isOwn || !isIPv4(address) ? undefined : own.find(({ network }) => rangeContains(network, address));
    if (found) {
      links.set(address, found.link);
    }
    return found;
  };
  const seats = claims.flatMap(({ address, candidates, eager = false }) => {
    const mac = place(address)?.mac;
    return mac === undefined ? [] : [{ address, candidates, mac, eager }];
  });
  const router = routers.find(({ link }) => link === links.get(seats[0]?.address ?? '')) ?? routers[0];
  const peers = members.filter((member) => member.name !== name && place(member.address));
  if (router) {
    links.set(router.address, router.link);
  }
  const breaksTies = peers.every((peer) => name < peer.name);
  return {
    seats,
    witnesses: { router: router?.address, peers: peers.map(({ address }) => address), breaksTies },
    links,
  };
}
