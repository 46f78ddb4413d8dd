import { SECOND } from '../../../src/base/time.ts';
import type { MemberEvent, SwimOptions } from '../../../src/features/gossip/swim/environment.ts';
import { packetRoom } from '../../../src/features/gossip/wire/packet.ts';
import { VERSIONS } from '../../../src/features/gossip/wire/serf.ts';
import { Host, type HostClock } from './host.ts';
import { Network } from './network.ts';

export type HostOptions = Partial<Omit<SwimOptions, 'versions' | 'packetRoom'> & HostClock>;

const EPOCH = Date.UTC(2026, 0, 1);
const NO_META = new Uint8Array();
/** An answer can be under way, or wait on a check of an old address, for this long after its sender is killed. */
const LAST_WORDS = 3 * SECOND;

/** V8 compares strings that have been property keys by address. Most of a large run is spent looking up names. */
function interned(text: string): string {
  return Object.keys({ [text]: true })[0] ?? text;
}

/** A cluster on a virtual clock and network. It knows who is really alive, and so counts what members get wrong. */
export class Simulation {
  readonly seed: number;
  readonly network: Network;
  /** A member listed one that had been killed, or buried one that was running and in reach. */
  readonly mistakes = { revivals: 0, falseDeaths: 0 };
  readonly #latest = new Map<string, Host>();
  #made = 0;

  constructor(seed: number) {
    this.seed = seed;
    this.network = new Network(seed);
  }

  get running(): Host[] {
    return [...this.#latest.values()].filter((host) => host.killedAt === undefined);
  }

  /** Starts a process that knows nobody. */
  start(options: HostOptions = {}): Host {
    const number = ++this.#made;
    const { rate = 1, epoch = EPOCH, onEvent, ...rest } = options;
    const swimOptions: SwimOptions = {
      // Names of one length, so that traffic before and after churn can be compared.
      name: interned(`node-${10_000 + number}`),
      endpoint: { host: interned([10, number >> 16, (number >> 8) & 0xff, number & 0xff].join('.')), port: 7946 },
      meta: NO_META,
      versions: VERSIONS.serf,
      packetRoom: packetRoom(''),
      fenced: true,
      onEvent: (event) => {
        this.#judge(host, event);
        onEvent?.(event);
      },
      ...rest,
    };
    const host: Host = new Host(this.network, swimOptions, { rate, epoch });
    this.network.attach(host);
    this.#latest.set(host.name, host);
    return host;
  }

  /** Starts a process that keeps dialling a seed until it answers. */
  join(seed: Host, options: HostOptions = {}): Host {
    const host = this.start(options);
    const dial = (): void => host.swim.join(seed.endpoint, (error) => error && dial());
    dial();
    return host;
  }

  /** Starts a cluster whose members already list each other, which spares a large run the cost of forming it. */
  startFormed(size: number, options: HostOptions = {}): Host[] {
    const hosts = Array.from({ length: size }, () => this.start(options));
    const records = hosts.map((host) => host.swim.view.self);
    for (const { swim } of hosts) {
      for (const record of records) {
        if (record !== swim.view.self) {
          swim.view.members.set(record);
        }
      }
    }
    return hosts;
  }

  run(duration: number): void {
    this.network.clock.advance(duration);
  }

  /** Gives the time it took. A failure names the seed, which is all that is needed to repeat it. */
  runUntil(what: string, limit: number, condition: () => boolean): number {
    const start = this.network.clock.now;
    while (!condition()) {
      if (this.network.clock.now - start >= limit) {
        throw new Error(`no ${what} within ${limit / SECOND}s of simulated time (seed ${this.seed})`);
      }
      this.run(100);
    }
    return this.network.clock.now - start;
  }

  /** Whether each of these hosts lists exactly the others, as they now are, and suspects none. */
  agree(hosts: readonly Host[] = this.running): boolean {
    const counted = hosts.every(({ swim }) => swim.view.clusterSize === hosts.length && swim.sizes().suspicions === 0);
    const lists = ({ swim: { view } }: Host, other: Host): boolean => {
      const listed = other.name === view.self.name ? view.self : view.members.get(other.name);
      return listed?.endpoint.host === other.endpoint.host && listed.meta === other.swim.view.self.meta;
    };
    return counted && hosts.every((host) => hosts.every((other) => lists(host, other)));
  }

  pick(hosts: readonly Host[]): Host {
    const host = hosts[Math.floor(this.network.random() * hosts.length)];
    if (!host) {
      throw new Error(`there is no host to pick (seed ${this.seed})`);
    }
    return host;
  }

  #judge(observer: Host, { kind, member }: MemberEvent): void {
    const subject = kind === 'join' || kind === 'dead' ? this.#latest.get(member.name) : undefined;
    if (!subject) {
      return;
    }
    if (subject.killedAt !== undefined) {
      this.mistakes.revivals += kind === 'join' && this.network.clock.now - subject.killedAt > LAST_WORDS ? 1 : 0;
    } else if (kind === 'dead' && !subject.paused && subject.side === observer.side) {
      this.mistakes.falseDeaths++;
    }
  }
}
