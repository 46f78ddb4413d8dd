// Floating addresses and ARP, done by the kernel at the bidding of "ip".
import { floatingLabel, isFloatingLabel } from '../../base/addresses.ts';
import { tryCommand } from '../../base/command.ts';
import { Failure, succeeds } from '../../base/errors.ts';
import { sleep } from '../../base/time.ts';
import { type Acts, lifetimeOf, type Seat, type Sight } from './election.ts';
import { IpSession } from './ip-session.ts';
import type { Surroundings } from './surroundings.ts';

const BROADCAST = 'ff:ff:ff:ff:ff:ff';
/** A few ticks of the slowest kernel clock, on the next of which a probe leaves. */
const PROBE_DELAY = 30;

export interface ShownLink {
  readonly ifname: string;
  readonly addr_info: readonly { readonly local: string; readonly label?: string; readonly valid_life_time: number }[];
}

interface Neighbour {
  readonly dst: string;
  readonly lladdr?: string;
  readonly state: readonly string[];
}

export function floatingIn(links: readonly ShownLink[]): { address: string; link: string; left: number }[] {
  return links.flatMap(({ ifname, addr_info }) =>
    addr_info
      .filter(({ label }) => isFloatingLabel(label ?? ''))
      .map(({ local, valid_life_time }) => ({ address: local, link: ifname, left: valid_life_time })),
  );
}

/** Once the address is gone, a client that only waits, as on a watch, cannot be told. Not every kernel can do this. */
async function hangUp(addresses: readonly string[]): Promise<void> {
  const filter = addresses.flatMap((address) => ['or', 'src', address]).slice(1);
  await succeeds(tryCommand(['ss', '--kill', '--tcp', '--numeric', ...filter], { timeout: 300 }));
}

export class Kernel {
  readonly #ip = new IpSession();
  readonly #poke: (address: string) => void;
  /** The link of each address that is held, sought or asked. */
  #links: ReadonlyMap<string, string> = new Map();
  #seats: readonly Seat[] = [];
  #held = new Map<string, string>();
  #neighbours = new Map<string, Neighbour>();

  /** `poke` sends a datagram, for which the kernel must first ask by ARP. */
  constructor(poke: (address: string) => void) {
    this.#poke = poke;
  }

  async look({ links, seats }: Surroundings): Promise<Pick<Sight, 'held' | 'neighbours'>> {
    this.#links = links;
    this.#seats = seats;
    const names = [...new Set([...links.values(), ...this.#held.values()])];
    const shown = await this.#ip.run(names.flatMap((name) => [`address show dev ${name}`, `neigh show dev ${name}`]));
    const floating = floatingIn(names.flatMap((_, index) => shown[2 * index] as ShownLink[]));
    const entries = names.flatMap((name, index) =>
      (shown[2 * index + 1] as Neighbour[]).filter(({ dst }) => links.get(dst) === name),
    );
    this.#held = new Map(floating.map(({ address, link }) => [address, link]));
    this.#neighbours = new Map(entries.map((entry) => [entry.dst, entry]));
    return {
      held: new Map(floating.map(({ address, left }) => [address, left])),
      neighbours: new Map(
        entries.map(({ dst, lladdr, state }) => [
          dst,
          { mac: lladdr === BROADCAST ? undefined : lladdr, confirmed: state.includes('REACHABLE') },
        ]),
      ),
    };
  }

  async act({ announce, renew, release, seek, ask }: Acts): Promise<void> {
    const entry = (address: string): Neighbour | undefined => this.#neighbours.get(address);
    // An entry that an administrator has pinned is left alone, and so never answers.
    const askable = (address: string): boolean => !entry(address)?.state.includes('PERMANENT');
    // A witness that answered before is asked by its MAC, which keeps traffic to it flowing meanwhile.
    const known = ask.filter((address) => /REACHABLE|STALE|DELAY/.test(entry(address)?.state.join() ?? ''));
    const unknown = [...seek, ...ask.filter((address) => !known.includes(address))].filter(askable);
    const commands = [
      ...release.map((address) => this.#remove(address)),
      ...renew.map((address) => this.#add(address)),
      ...known.map((address) => this.#neighbour(address, `lladdr ${entry(address)?.lladdr} nud probe`)),
      ...unknown.filter(entry).map((address) => this.#neighbour(address, 'nud none')),
    ];
    if (release.length > 0) {
      await hangUp(release);
    }
    if (unknown.length + release.length > 0) {
      await this.#ip.run([...commands, 'neigh show dev lo']);
      unknown.forEach(this.#poke);
    } else if (commands.length > 0) {
      this.#ip.send(commands);
    }
    for (const address of release) {
      this.#held.delete(address);
    }
    if (announce.length > 0) {
      await this.#announce(announce);
    }
  }

  /**
   * Node has no raw sockets, so the kernel is made to probe the address itself, at the broadcast MAC. It sends from the
   * first address that matches, and one of link scope is listed first: that makes a gratuitous ARP. The address cannot
   * keep that scope, or the host would choose it as the source of its own traffic.
   */
  async #announce(addresses: readonly string[]): Promise<void> {
    this.#ip.complaints = '';
    await this.#ip.run([
      ...addresses.flatMap((address) => [
        ...(this.#held.has(address) ? [this.#remove(address)] : []),
        `${this.#add(address)} scope link`,
        this.#neighbour(address, 'nud none'),
        this.#neighbour(address, `lladdr ${BROADCAST} nud probe`),
      ]),
      'neigh show dev lo',
    ]);
    await sleep(PROBE_DELAY);
    for (const address of addresses) {
      this.#held.set(address, this.#links.get(address) ?? '');
    }
    await this.#ip.run([...addresses.flatMap((each) => [this.#remove(each), this.#add(each)]), 'neigh show dev lo']);
    if (this.#ip.complaints) {
      throw new Failure(`cannot add the address ${addresses.join(', ')}:${this.#ip.complaints}`);
    }
  }

  #add(address: string): string {
    const link = this.#links.get(address) ?? '';
    const seconds = lifetimeOf(this.#seats.find((seat) => seat.address === address));
    const life = `valid_lft ${seconds} preferred_lft ${seconds}`;
    return `address replace ${address}/32 dev ${link} label ${floatingLabel(link)} ${life}`;
  }

  #remove(address: string): string {
    return `address delete ${address}/32 dev ${this.#held.get(address)}`;
  }

  #neighbour(address: string, setting: string): string {
    return `neigh replace ${address} dev ${this.#links.get(address)} ${setting}`;
  }

  close(): void {
    this.#ip.close();
  }
}
