// Which floating addresses this node holds. It is pure: the holder looks, tells it the time, and does what it says.
//
// The link decides, and heartbeats only spare it questions. A node takes an address when nobody answers ARP for it while
// the witnesses do. So a holder whose daemon restarts, or whose heartbeats a firewall drops, gets no rival.
import { SECOND } from '../../base/time.ts';
import type { Standing } from './claim.ts';
import { Poll, type Witnesses } from './witnesses.ts';

/** In seconds. The kernel drops an address that is not renewed, up to a second late, which fences a frozen daemon. */
export function lifetimeOf(seat: Pick<Seat, 'eager'> | undefined): number {
  return seat?.eager ? 3 : 4;
}

export const HEARTBEAT = 500;
/** Two heartbeats are missed before the link is asked. */
const SILENCE = 2 * HEARTBEAT + 100;
/** How long an answer to ARP is waited for. */
export const ROUND = 120;
const SILENT_ROUNDS = 4;
const ROUNDS_PER_RANK = 2;
const POLL_INTERVAL = SECOND;
/** A holder lets go when its witnesses have not answered for this long. */
const DOUBT = 2.5 * SECOND;
/** Longer than any holder goes on without its daemon. */
const STRANGER_AFTER = 10 * SECOND;
const STRANGER_INTERVAL = 2 * SECOND;
/** A broadcast may be lost, and a rival may come and go unseen. */
const ANNOUNCE_AFTER = [0, SECOND, 4 * SECOND];
const ANNOUNCE_INTERVAL = 30 * SECOND;

export interface Seat {
  readonly address: string;
  readonly candidates: readonly string[];
  /** Of the link that the address belongs on. */
  readonly mac: string;
  readonly eager?: boolean;
}

export interface Heartbeat {
  readonly from: string;
  readonly holds: readonly string[];
  readonly routerless: boolean;
}

export interface Sight {
  /** The addresses that this node may hold. */
  readonly seats: readonly Seat[];
  readonly witnesses: Witnesses;
  /** The floating addresses that the kernel has, with the seconds that each has left. */
  readonly held: ReadonlyMap<string, number>;
  /** The ARP cache. An entry with no MAC was asked for in vain, and a confirmed one has answered since it was asked. */
  readonly neighbours: ReadonlyMap<string, { readonly mac?: string | undefined; readonly confirmed: boolean }>;
}

export interface Acts {
  /** Add these, or keep them, and tell the link. */
  readonly announce: string[];
  readonly renew: string[];
  readonly release: string[];
  /** Ask the whole link who has these. */
  readonly seek: string[];
  /** Ask these witnesses whether they are there. */
  readonly ask: string[];
}

interface State {
  holder?: string | undefined;
  /** When the link is next asked. */
  seekAt: number;
  sought: boolean;
  silentRounds: number;
  answer?: { readonly mac: string; readonly since: number } | undefined;
  announceAt: number[];
  /** Another node says that it holds the address too. */
  disputed?: boolean;
}

export class Election {
  readonly #self: string;
  readonly #poll = new Poll();
  #states = new Map<string, State>();
  #holds: readonly string[] = [];
  #asked: readonly string[] = [];
  #pollAt = 0;
  #steppedAt = Number.NEGATIVE_INFINITY;

  constructor(self: string) {
    this.#self = self;
  }

  get heartbeat(): Heartbeat {
    return { from: this.#self, holds: this.#holds, routerless: this.#poll.routerless };
  }

  /** Returns whether `dueAt` has come nearer. */
  hear({ from, holds, routerless }: Heartbeat, now: number): boolean {
    let freed = false;
    if (this.#holds.length === 0) {
      // Only holders keep an eye on the router.
      this.#poll.routerless = routerless;
    }
    for (const [address, state] of this.#states) {
      if (holds.includes(address)) {
        state.disputed = this.#holds.includes(address);
        Object.assign(state, {
          holder: from,
          seekAt: now + SILENCE,
          sought: false,
          silentRounds: 0,
          answer: undefined,
        });
      } else if (state.holder === from) {
        Object.assign(state, { holder: undefined, seekAt: now });
        freed = true;
      }
    }
    if (this.#holds.length === 0 && ![...this.#states.values()].some(({ sought }) => sought)) {
      // The witnesses' answers would be stale by the time that they are next needed.
      this.#poll.close();
    }
    return freed;
  }

  /** When `step` should next be called. For seats that have changed, that is as soon as the last questions allow. */
  dueAt(seatsChanged = false): number {
    let due = seatsChanged ? 0 : Number.POSITIVE_INFINITY;
    for (const [address, { seekAt }] of this.#states) {
      due = Math.min(due, this.#holds.includes(address) ? this.#steppedAt + HEARTBEAT : seekAt);
    }
    return Math.max(due, this.#steppedAt + ROUND);
  }

  step({ seats, witnesses, held, neighbours }: Sight, now: number): Acts {
    const answers = this.#asked.filter((witness) => neighbours.get(witness)?.confirmed);
    const witnessed = this.#poll.count(witnesses, answers, now);
    const doubt = now - (this.#poll.openSince ?? now);
    const fresh = (): State => ({ seekAt: now, sought: false, silentRounds: 0, announceAt: [] });
    this.#states = new Map(seats.map(({ address }) => [address, this.#states.get(address) ?? fresh()]));
    // One that the last daemon left may be about to be claimed again, and otherwise runs out.
    const unwanted = this.#holds.filter((address) => held.has(address) && !this.#states.has(address));
    const acts: Acts = { announce: [], renew: [], release: unwanted, seek: [], ask: [] };
    const holds: string[] = [];
    for (const seat of seats) {
      const { address } = seat;
      const state = this.#states.get(address) as State;
      const neighbour = neighbours.get(address);
      const left = held.get(address);
      if (left === undefined) {
        if (!this.#isFree(seat, state, neighbour, witnessed, now)) {
          state.sought = now >= state.seekAt;
          if (state.sought) {
            acts.seek.push(address);
            // A node that is cut off would otherwise ask at full speed for ever.
            state.seekAt = now + (doubt > SECOND ? HEARTBEAT : ROUND);
          }
          continue;
        }
      } else if (doubt >= DOUBT || (neighbour?.mac !== undefined && neighbour.mac < seat.mac)) {
        // Each of two holders sees the other's announcement, and the lower MAC stays.
        acts.release.push(address);
        this.#states.set(address, fresh());
        continue;
      }
      if (left === undefined || state.disputed || (neighbour?.mac ?? seat.mac) !== seat.mac) {
        const announceAt = ANNOUNCE_AFTER.map((delay) => now + delay);
        Object.assign(state, fresh(), { announceAt, disputed: false, holder: undefined, answer: undefined });
      }
      holds.push(address);
      state.announceAt[0] ??= now + ANNOUNCE_INTERVAL;
      if (state.announceAt[0] <= now) {
        state.announceAt.shift();
        acts.announce.push(address);
      } else if ((left ?? 0) < lifetimeOf(seat)) {
        acts.renew.push(address);
      }
    }
    const polls = acts.seek.length > 0 || (holds.length > 0 && (doubt > 0 || now >= this.#pollAt));
    if (polls) {
      acts.ask.push(...this.#poll.ask(witnesses, now));
      this.#pollAt = now + POLL_INTERVAL;
    } else if (acts.release.length === 0) {
      this.#poll.close();
    }
    this.#asked = acts.ask;
    this.#holds = holds;
    this.#steppedAt = now;
    return acts;
  }

  /** Takes in the link's answer. Only silence counts that fell while the witnesses could be heard. */
  #isFree(
    seat: Seat,
    state: State,
    neighbour: { readonly mac?: string | undefined } | undefined,
    witnessed: boolean,
    now: number,
  ): boolean {
    if (!state.sought || !neighbour) {
      return false;
    }
    if (neighbour.mac !== undefined) {
      const since = state.answer?.since ?? now;
      const seekAt = now + (now - since < STRANGER_AFTER ? HEARTBEAT - ROUND : STRANGER_INTERVAL);
      Object.assign(state, { holder: undefined, answer: { mac: neighbour.mac, since }, silentRounds: 0, seekAt });
      return false;
    }
    state.answer = undefined;
    state.silentRounds += Number(witnessed);
    const rank = seat.candidates.filter((name) => name !== state.holder).indexOf(this.#self);
    return state.silentRounds >= SILENT_ROUNDS + ROUNDS_PER_RANK * rank;
  }

  standing(address: string, now: number): Standing {
    const state = this.#states.get(address);
    if (this.#holds.includes(address)) {
      return { is: 'here' };
    }
    if (state?.holder !== undefined && !state.sought) {
      return { is: 'elsewhere', holder: state.holder };
    }
    if (state?.answer && now - state.answer.since >= STRANGER_AFTER) {
      return { is: 'taken', mac: state.answer.mac };
    }
    return { is: now - (this.#poll.openSince ?? now) >= DOUBT && state?.sought ? 'cut-off' : 'moving' };
  }
}
