// Tells "they are dead" from "I am cut off", such that only one side of a partition may hold addresses.
import { SECOND } from '../../base/time.ts';

/** Hosts that are asked by ARP, which a kernel answers whatever its daemon or firewall does. */
export interface Witnesses {
  readonly router: string | undefined;
  /** The other nodes on this host's links. */
  readonly peers: readonly string[];
  /** Whether this node is the one that decides between two equal halves. */
  readonly breaksTies: boolean;
}

const ROUTER_WRITTEN_OFF = 10 * SECOND;

/** The side with the router wins, and so does a side with every node. Without a router, the larger side wins. */
export class Poll {
  /** The router has long been silent while all nodes answered, so no side can have it. */
  routerless = false;
  /** When the question was put that is still open. */
  openSince: number | undefined;
  #answered = new Set<string>();
  #routerSilentSince: number | undefined;

  /** Whom to ask now. While the router answers, no node is troubled. */
  ask({ router, peers }: Witnesses, now: number): string[] {
    const routerSuffices =
      router !== undefined && !this.routerless && this.openSince === undefined && this.#routerSilentSince === undefined;
    this.openSince ??= now;
    const open = peers.filter((peer) => !routerSuffices && !this.#answered.has(peer));
    return router === undefined ? open : [router, ...open];
  }

  /** Takes the answers to the last `ask`, and says whether they settle the question in this node's favour. */
  count({ router, peers, breaksTies }: Witnesses, answers: readonly string[], now: number): boolean {
    if (this.openSince === undefined) {
      return false;
    }
    for (const answer of answers) {
      this.#answered.add(answer);
    }
    const present = peers.filter((peer) => this.#answered.has(peer)).length;
    if (router !== undefined && this.#answered.has(router)) {
      this.#routerSilentSince = undefined;
      this.routerless = false;
    } else if (present === peers.length) {
      this.#routerSilentSince ??= now;
      this.routerless ||= now - this.#routerSilentSince >= ROUTER_WRITTEN_OFF;
    } else {
      const lead = 1 + present - (peers.length - present);
      if ((router !== undefined && !this.routerless) || lead < (breaksTies ? 0 : 1)) {
        return false;
      }
    }
    this.close();
    return true;
  }

  close(): void {
    this.openSince = undefined;
    this.#answered = new Set();
  }
}
