// One link with a router, some nodes and one floating address, on a simulated clock.
import { SECOND } from '../../src/base/time.ts';
import type { Standing } from '../../src/features/floating/claim.ts';
import { Election, lifetimeOf } from '../../src/features/floating/election.ts';

export const ROUTER = 'router';
const ADDRESS = '192.0.2.200';
const TICK = 20;

interface SimulatedNode {
  readonly mac: string;
  readonly neighbours: Map<string, { mac?: string | undefined; confirmed: boolean }>;
  on: boolean;
  frozen: boolean;
  /** Undefined while the daemon is down. */
  election: Election | undefined;
  fresh: boolean;
  /** While the kernel has the address, which it drops up to a second late. */
  life: { readonly renewedAt: number; readonly endsAt: number } | undefined;
}

export class SimulatedLink {
  readonly names: string[];
  now = 0;
  /** These reach each other and nobody else. */
  apart: ReadonlySet<string> = new Set();
  eager = false;
  loss = 0;
  firewalled = false;
  /** A host that is no node has the address. */
  stranger = false;
  /** Whom the router's ARP cache names. */
  routed: string | undefined;
  readonly #nodes = new Map<string, SimulatedNode>();
  #seed: number;

  constructor(size: number, seed: number) {
    this.#seed = seed;
    this.names = Array.from({ length: size }, (_, index) => `node${index}`);
    for (const name of this.names) {
      const off = { on: false, frozen: false, election: undefined, fresh: true, life: undefined };
      this.#nodes.set(name, { mac: `${this.random()}`, neighbours: new Map(), ...off });
      this.startDaemon(name);
    }
  }

  random(): number {
    this.#seed = (Math.imul(this.#seed, 1_664_525) + 1_013_904_223) >>> 0;
    return this.#seed / 2 ** 32;
  }

  node(name: string): SimulatedNode {
    return this.#nodes.get(name) as SimulatedNode;
  }

  get holders(): string[] {
    return this.names.filter((name) => (this.node(name).life?.endsAt ?? 0) > this.now);
  }

  standingAt(name: string): Standing {
    return (this.node(name).election as Election).standing(ADDRESS, this.now);
  }

  startDaemon(name: string): void {
    Object.assign(this.node(name), { on: true, frozen: false, fresh: true, election: new Election(name) });
  }

  powerOff(name: string): void {
    Object.assign(this.node(name), { on: false, election: undefined, life: undefined, neighbours: new Map() });
  }

  run(duration: number, watch?: () => void): void {
    for (const end = this.now + duration; this.now < end; this.now += TICK) {
      for (const [name, node] of this.#nodes) {
        // A timer may be late.
        if (node.election && !node.frozen && this.now >= node.election.dueAt(node.fresh) && this.random() < 0.8) {
          this.#step(name, node, node.election);
        }
      }
      if (this.now % 100 === 0) {
        watch?.();
      }
    }
  }

  #carries(from: string, to: string): boolean {
    const isOn = (name: string): boolean => name === ROUTER || this.node(name).on;
    return isOn(from) && isOn(to) && this.apart.has(from) === this.apart.has(to) && this.random() >= this.loss;
  }

  #answers(from: string, to: string): boolean {
    return this.#carries(from, to) && this.#carries(to, from);
  }

  #step(name: string, node: SimulatedNode, election: Election): void {
    const { now } = this;
    const peers = this.names.filter((other) => other !== name);
    const left = lifetimeOf(this) - Math.floor((now - (node.life?.renewedAt ?? 0)) / SECOND);
    const sight = {
      seats: [{ address: ADDRESS, candidates: this.names, mac: node.mac, eager: this.eager }],
      witnesses: { router: ROUTER, peers, breaksTies: name === this.names[0] },
      held: new Map(this.holders.includes(name) ? [[ADDRESS, left]] : []),
      neighbours: node.neighbours,
    };
    const heldBefore = election.heartbeat.holds.length > 0;
    const { announce, renew, release, seek, ask } = election.step(sight, now);
    node.fresh = false;
    if (release.length > 0) {
      node.life = undefined;
    }
    if (announce.length + renew.length > 0) {
      node.life = { renewedAt: now, endsAt: now + (lifetimeOf(this) + this.random()) * SECOND };
    }
    if (announce.length > 0) {
      node.neighbours.set(ADDRESS, { confirmed: false });
      this.routed = this.#carries(name, ROUTER) ? name : this.routed;
      for (const peer of peers.filter((each) => this.#carries(name, each) && this.node(each).neighbours.has(ADDRESS))) {
        this.node(peer).neighbours.set(ADDRESS, { mac: node.mac, confirmed: false });
      }
    }
    if (seek.length > 0) {
      const holder = this.holders.find((each) => this.#answers(name, each));
      const mac = this.stranger ? 'stranger' : holder && this.node(holder).mac;
      node.neighbours.set(ADDRESS, { mac, confirmed: mac !== undefined });
    }
    for (const witness of ask) {
      node.neighbours.set(witness, { confirmed: this.#answers(name, witness) });
    }
    if (!this.firewalled && (heldBefore || election.heartbeat.holds.length > 0)) {
      for (const peer of peers.filter((each) => this.#carries(name, each) && !this.node(each).frozen)) {
        this.node(peer).election?.hear(election.heartbeat, now);
      }
    }
  }
}
