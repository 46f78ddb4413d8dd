// When a node may take another address. These rules are pure; the daemon's address part looks and acts.
import { isIP } from 'node:net';
import { isInNetwork, type LinkAddress } from '../../base/addresses.ts';
import { SECOND } from '../../base/time.ts';

/** How long a new address must stand in the place of the old, and how long a former one must be back. */
export const SHORT_GRACE: number = 10 * SECOND;
/** For any other address. Longer than a cable takes to be moved, or a port to come up and be given its lease. */
export const LONG_GRACE: number = 45 * SECOND;
/** For an address that nobody answers. When a whole site is renumbered, nobody can. */
export const LAST_GRACE: number = 70 * SECOND;
const REMEMBERED_MOVES = 8;

export interface Place {
  readonly address: string;
  /** Unknown until the host has been seen with the address. */
  readonly link?: string | undefined;
}

export interface AddressMemory {
  /** The addresses that the node left because it lost them, oldest first, and then the present one. */
  readonly places: readonly Place[];
  /** The host's other addresses while it last had the present one. None of them has replaced it. */
  readonly others: readonly string[];
}

export interface Situation {
  readonly address: string;
  readonly held: boolean;
  readonly memory: AddressMemory;
  readonly offered: readonly LinkAddress[];
  /** The cluster has no other node. */
  readonly alone: boolean;
}

export interface Candidate extends LinkAddress {
  /** How long it must have been a candidate. */
  readonly grace: number;
  /**
   * What it takes beyond that. "reach": a member answers to it. "no-worse": that, or none answers to the present
   * address either, as when a whole site's addresses come back at once.
   */
  readonly needs: 'nothing' | 'reach' | 'no-worse';
  /** Completes "the address ...". */
  readonly evidence: string;
}

function placesBefore({ places }: AddressMemory, address: string): Place[] {
  const index = places.findIndex((place) => place.address === address);
  return places.slice(0, Math.max(0, index));
}

/** The memory of a node that has the address of this place. */
export function settledAt(memory: AddressMemory, place: Place, offered: readonly LinkAddress[]): AddressMemory {
  const others = offered.filter(({ address }) => address !== place.address && isIP(address) === isIP(place.address));
  return { places: [...placesBefore(memory, place.address), place], others: others.map(({ address }) => address) };
}

/** The memory of a node that is about to leave one address for another. */
export function leaving(memory: AddressMemory, from: string, to: Place): AddressMemory {
  const left = memory.places.find(({ address }) => address === from) ?? { address: from };
  const places = [...placesBefore(memory, from), left].slice(-REMEMBERED_MOVES);
  return { ...memory, places: places.some(({ address }) => address === to.address) ? places : [...places, to] };
}

/** The addresses that the node might move to, best first. None is of another family. */
export function candidatesOf(situation: Situation): Candidate[] {
  const { address, held, memory } = situation;
  const offered = situation.offered.filter((each) => each.address !== address && isIP(each.address) === isIP(address));
  const returned = placesBefore(memory, address).flatMap((place) =>
    offered.filter((each) => each.address === place.address),
  );
  const back = returned.map(
    (each): Candidate => ({ ...each, grace: SHORT_GRACE, needs: held ? 'no-worse' : 'nothing', evidence: 'is back' }),
  );
  if (held) {
    return back;
  }
  const rest = offered.filter((each) => !returned.includes(each)).flatMap((each) => judge(each, situation));
  const rank = ({ grace, link }: Candidate): number => grace + (link === linkOf(memory, address) ? 0 : 1);
  return [...back, ...rest.sort((one, other) => rank(one) - rank(other))];
}

export function linkOf({ places }: AddressMemory, address: string): string | undefined {
  return places.find((place) => place.address === address)?.link;
}

/** The terms on which one address may be taken. */
function judge(offer: LinkAddress, { address, memory, offered, alone }: Situation): Candidate[] {
  const link = linkOf(memory, address);
  const wasThere = link !== undefined && memory.others.includes(offer.address);
  const sameLink = offer.link === link;
  const sameNetwork = isInNetwork(address, offer.network);
  if (wasThere && sameLink && offer.network.endsWith('/32')) {
    // keepalived and kube-vip add a floating address so, and may take it away at any time.
    return [];
  }
  const unproven = (grace: number): Candidate => {
    const evidence = wasThere ? `is what is left on ${offer.link}` : `has replaced it on ${offer.link}`;
    return { ...offer, grace, needs: 'nothing', evidence };
  };
  if (!wasThere && sameNetwork && (sameLink || link === undefined)) {
    return [unproven(SHORT_GRACE)];
  }
  const proven: Candidate = {
    ...offer,
    grace: LONG_GRACE,
    needs: 'reach',
    evidence: `on ${offer.link} reaches the cluster`,
  };
  if (alone) {
    return sameLink || (!wasThere && link !== undefined) ? [unproven(LONG_GRACE)] : [];
  }
  // A link may be renamed or replaced, but while it has an address no other link stands in for it.
  const renamed = !wasThere && sameNetwork && !offered.some((each) => each.link === link);
  return renamed || (sameLink && (sameNetwork || !wasThere)) ? [proven, unproven(LAST_GRACE)] : [proven];
}
