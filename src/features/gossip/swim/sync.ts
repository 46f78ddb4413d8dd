import { type Endpoint, sameEndpoint } from '../wire/endpoint.ts';
import type { Alive } from '../wire/messages.ts';
import type { Listing, PushPull, StreamMessage } from '../wire/stream.ts';
import type { Detector } from './detector.ts';
import type { Hearsay } from './hearsay.ts';
import type { Pings } from './pings.ts';
import { syncPeriod, timing } from './settings.ts';
import type { Suspicions } from './suspicions.ts';
import type { View } from './view.ts';

/** Members that join at the same moment can miss each other, so a newcomer's first repair comes early. */
const FIRST_REPAIR = 3000;

function isLiving({ state }: Listing): boolean {
  return state === 'alive' || state === 'suspect';
}

/** Push/pull: exchanges of the whole table, to join, to repair what gossip missed, and to heal partitions. */
export class Sync {
  readonly #view: View;
  readonly #pings: Pings;
  readonly #suspicions: Suspicions;
  readonly #detector: Detector;
  readonly #hearsay: Hearsay;
  #nextRepair: number;
  #nextRedial = 0;

  constructor(view: View, pings: Pings, suspicions: Suspicions, detector: Detector, hearsay: Hearsay) {
    this.#view = view;
    this.#pings = pings;
    this.#suspicions = suspicions;
    this.#detector = detector;
    this.#hearsay = hearsay;
    this.#nextRepair = view.environment.now() + timing.syncInterval * view.environment.random();
  }

  tick(now: number): void {
    if (now >= this.#nextRepair) {
      this.#nextRepair = now + syncPeriod(this.#view.clusterSize) * (0.75 + this.#view.environment.random() / 2);
      for (const partner of this.#view.members.pick(1)) {
        this.#exchange(partner.endpoint, partner, () => {});
      }
    }
    if (now >= this.#nextRedial) {
      this.#redial(now);
    }
  }

  repairSoon(): void {
    this.#nextRepair = this.#view.environment.now() + FIRST_REPAIR * (1 + this.#view.environment.random());
  }

  join(seed: Endpoint, done: (error?: Error) => void): void {
    this.#exchange(seed, undefined, (error) => {
      if (!error) {
        this.#view.spread(this.#view.self);
        this.repairSoon();
      }
      done(error);
    });
  }

  answer(request: PushPull): StreamMessage {
    const { self, options, graveyard, counters } = this.#view;
    const living = request.listings.filter(isLiving);
    const meantFor = living.filter(({ member }) => sameEndpoint(member.endpoint, self.endpoint));
    const misdirected = meantFor.length > 0 && meantFor.every(({ member }) => member.name !== self.name);
    if (misdirected && !request.join && !options.fenced) {
      counters.refused++;
      return { kind: 'error', text: 'this address now belongs to another member' };
    }
    const listings = this.#ownListings();
    // Of the dead, only those that the other side takes for living are worth the bytes.
    for (const { member } of living) {
      const tombstone = graveyard.get(member.name);
      if (tombstone) {
        listings.push({ member: { ...tombstone.member, incarnation: tombstone.incarnation }, state: tombstone.state });
      }
    }
    this.#merge(request, true);
    return { kind: 'pushPull', join: false, listings };
  }

  /** One lost member at a time, and less often the longer it has been gone. */
  #redial(now: number): void {
    const lost = this.#view.graveyard.nextToRedial();
    if (!lost) {
      return;
    }
    const { member, buriedAt } = lost;
    this.#nextRedial = now + Math.min(timing.longestRedialPause, (now - buriedAt) / 10);
    // The name is confirmed before any state is sent, since the address may have gone to another cluster.
    this.#pings.ask(member.name, member.endpoint, [], (answered) => {
      if (answered) {
        this.#exchange(member.endpoint, member, () => {});
      }
    });
  }

  /** With no `partner`, this is a join, and whoever answers will do. */
  #exchange(to: Endpoint, partner: Alive | undefined, done: (error?: Error) => void): void {
    const request: PushPull = { kind: 'pushPull', join: !partner, listings: this.#ownListings() };
    this.#view.environment.request(to, request, timing.streamTimeout, (reply) => {
      if (reply instanceof Error) {
        done(reply);
      } else if (reply.kind !== 'pushPull') {
        done(new Error(reply.kind === 'error' ? `it refused: ${reply.text}` : 'it did not send its members'));
      } else if (partner && !reply.listings.some(({ member }) => member.name === partner.name)) {
        done(new Error(`it is not ${partner.name}`));
      } else {
        // What a newcomer learns, the cluster knows already.
        this.#merge({ ...reply, join: !partner }, request.listings.length > 1);
        done();
      }
    });
  }

  /** A member under doubt is not vouched for. */
  #ownListings(): Listing[] {
    const { self, members, leaving } = this.#view;
    const listings: Listing[] = [{ member: self, state: leaving ? 'left' : 'alive' }];
    for (const member of members.values()) {
      if (!this.#detector.isDoubted(member.name)) {
        listings.push({ member, state: this.#suspicions.has(member.name) ? 'suspect' : 'alive' });
      }
    }
    return listings;
  }

  #merge({ listings, join }: PushPull, isNews: boolean): void {
    const { self, members } = this.#view;
    let shared = 0;
    for (const { member, state } of listings) {
      const { name, incarnation } = member;
      const listed = members.get(name);
      shared += listed ? 1 : 0;
      if (state === 'alive') {
        this.#hearsay.onAlive(member, isNews);
      } else if (state === 'left' || name === self.name) {
        this.#hearsay.onAccusation({ kind: 'dead', name, incarnation, accuser: name });
      } else if (listed && incarnation >= listed.incarnation && !this.#suspicions.has(name)) {
        this.#detector.doubt(listed);
      }
    }
    // A member that a well-informed partner does not list may have died unheard.
    if (!join && shared < members.size && shared >= members.size / 2) {
      const names = new Set(listings.map(({ member }) => member.name));
      for (const member of members.values()) {
        if (!names.has(member.name) && !this.#suspicions.has(member.name)) {
          this.#detector.doubt(member);
        }
      }
    }
  }
}
