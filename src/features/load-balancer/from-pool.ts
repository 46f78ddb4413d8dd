// Gives each Service an address of loadBalancer.addresses. A Service's status is the only record of what it has.
import { createHash } from 'node:crypto';
import { isIPv4 } from 'node:net';
import { rangeContains, type Span, spanOf, toAddress, toNumber } from '../../base/ranges.ts';
import { compareText, someOf } from '../../base/text.ts';
import { readPoolEntry } from '../../model/config/load-balancer.ts';
import type { Floater } from './plan.ts';
import type { Wish } from './services.ts';
import { type Outcome, refusal, type Situation, servingHosts, whyNoHost } from './situation.ts';

/** A holder's heartbeat lists its addresses, and goes to each candidate. */
export const MOST_ADDRESSES = 256;
const MOST_CANDIDATES = 5;

export interface Pool {
  readonly addresses: readonly string[];
  /** The servers' api.virtualAddress. While that changes there are several. */
  readonly ofApi?: readonly string[];
  readonly podRange: string;
  readonly serviceRange: string;
}

function holds({ first, size }: Span, value: number): boolean {
  return value >= first && value < first + size;
}

/** Which of the pool's addresses can be given out. */
class Stock {
  readonly #spans: Span[];
  readonly #networks: Span[];
  readonly #ranges: [Span, string][];
  readonly #reserved = new Map<number, string>();

  constructor(pool: Pool, { hosts }: Situation) {
    this.#spans = pool.addresses.map(readPoolEntry).filter((span) => typeof span !== 'string');
    this.#ranges = [
      [spanOf(pool.podRange), 'is in the pod range'],
      [spanOf(pool.serviceRange), 'is in the Service range'],
    ];
    for (const address of pool.ofApi ?? []) {
      this.#reserved.set(toNumber(address), 'is api.virtualAddress');
    }
    const networks = new Map<string, Span>();
    for (const { name, address, report } of hosts) {
      for (const network of report?.networks ?? []) {
        const span = spanOf(network);
        networks.set(`${span.first}/${span.size}`, span);
      }
      for (const router of report?.routers ?? []) {
        this.#reserved.set(toNumber(router), "is a router's");
      }
      for (const own of [address, ...(report?.networks ?? [])].map((each) => each.replace(/\/.*/, ''))) {
        this.#reserved.set(toNumber(own), `belongs to the node ${name}`);
      }
    }
    this.#networks = [...networks.values()];
    for (const { first, size } of this.#networks.filter((span) => span.size > 2)) {
      this.#reserved.set(first, 'names a network').set(first + size - 1, 'is for broadcasts');
    }
  }

  /** Why no Service may keep this address. */
  bar(address: string): string | undefined {
    const value = toNumber(address);
    if (!isIPv4(address) || !this.#spans.some((span) => holds(span, value))) {
      return 'is not in loadBalancer.addresses';
    }
    return this.#reserved.get(value) ?? this.#ranges.find(([span]) => holds(span, value))?.[1];
  }

  /** Why it is not given out. One that was is kept, since the nodes on its network may only be off. */
  flaw(address: string): string | undefined {
    const onLink = this.#networks.some((span) => holds(span, toNumber(address)));
    return this.bar(address) ?? (onLink ? undefined : "is on no node's network");
  }

  /** Only what lies on some network is walked through, so a large pool in the wrong place costs nothing. */
  *usable(): Generator<string, undefined> {
    for (const span of this.#spans) {
      for (const network of this.#networks) {
        const end = Math.min(span.first + span.size, network.first + network.size);
        for (let value = Math.max(span.first, network.first); value < end; value++) {
          if (!this.bar(toAddress(value))) {
            yield toAddress(value);
          }
        }
      }
    }
  }

  whyEmpty(): string {
    const firsts = this.#spans.map(({ first }) => toAddress(first));
    const flaws = firsts.flatMap((address) => (this.flaw(address) ? [`${address} ${this.flaw(address)}`] : []));
    const isUsedUp = !this.usable().next().done;
    return isUsedUp
      ? 'other Services have every usable address of loadBalancer.addresses'
      : `loadBalancer.addresses has no usable address: ${someOf(flaws)}`;
  }
}

export function allocateFromPool(
  pool: Pool,
  situation: Situation,
): { outcomes: Map<string, Outcome>; floating: Floater[] } {
  const { wishes } = situation;
  const stock = new Stock(pool, situation);
  const owners = new Map<string, Wish>();
  const outcomes = new Map<string, Outcome>();
  const waiting = new Set(wishes);
  const give = (wish: Wish, address: string): void => {
    waiting.delete(wish);
    if (owners.size < MOST_ADDRESSES) {
      owners.set(address, wish);
    } else {
      outcomes.set(wish.key, refusal('NoAddress', `at most ${MOST_ADDRESSES} Services can have a floating address`));
    }
  };
  for (const wish of wishes) {
    const [address = ''] = wish.addresses;
    if ((wish.requested ?? address) === address && !stock.bar(address) && !owners.has(address)) {
      give(wish, address);
    }
  }
  for (const wish of waiting) {
    if (wish.requested !== undefined) {
      const owner = owners.get(wish.requested);
      const flaw = owner ? `belongs to the Service ${owner.key}` : stock.flaw(wish.requested);
      if (flaw) {
        waiting.delete(wish);
        outcomes.set(wish.key, refusal('AddressRefused', `spec.loadBalancerIP is ${wish.requested}, which ${flaw}`));
      } else {
        give(wish, wish.requested);
      }
    }
  }
  const usable = stock.usable();
  for (const wish of waiting) {
    let address = usable.next().value;
    while (address !== undefined && owners.has(address)) {
      address = usable.next().value;
    }
    if (address === undefined) {
      outcomes.set(wish.key, refusal('NoAddress', stock.whyEmpty()));
    } else {
      give(wish, address);
    }
  }
  const floating = [...owners].map(([address, wish]): Floater => {
    const candidates = candidatesFor(address, wish, situation);
    outcomes.set(wish.key, outcomeOf(address, wish, candidates, situation));
    return { address, service: wish.key, ports: [...wish.ports], candidates };
  });
  return { outcomes, floating: floating.sort((one, other) => compareText(one.address, other.address)) };
}

/** Those that were candidates stay so, which keeps the holder among them. The hash spreads addresses over the nodes. */
function candidatesFor(address: string, wish: Wish, situation: Situation): string[] {
  const before = situation.before.floating.find((each) => each.address === address)?.candidates ?? [];
  const near = situation.hosts.filter(({ report }) => report?.networks.some((n) => rangeContains(n, address)) ?? true);
  const names = servingHosts(wish, near, situation).map(({ name }) => name);
  const kept = before.filter((name) => names.includes(name));
  const others = (kept.length < MOST_CANDIDATES ? names : [])
    .filter((name) => !kept.includes(name))
    .map((name) => ({ name, lot: createHash('sha256').update(`${address} ${name}`).digest('hex') }))
    .sort((one, other) => compareText(one.lot, other.lot));
  return [...kept, ...others.map(({ name }) => name)].slice(0, MOST_CANDIDATES);
}

function outcomeOf(address: string, wish: Wish, candidates: readonly string[], { hosts }: Situation): Outcome {
  const addresses = [address];
  if (candidates.length === 0) {
    const message = `no node holds ${address}: on its network, ${whyNoHost(wish)}`;
    return { addresses, reason: 'NoNode', message, warning: true };
  }
  const reports = hosts.filter(({ name }) => candidates.includes(name)).map(({ report }) => report);
  if (reports.every((report) => report?.taken.includes(address))) {
    const message = `another host answers for ${address}; take it out of loadBalancer.addresses, or off that host`;
    return { addresses, reason: 'AddressInUse', message, warning: true };
  }
  return { addresses, reason: 'FloatingAddress', message: `the Service has the address ${address}`, warning: false };
}
