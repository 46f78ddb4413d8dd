import { type Endpoint, sameEndpoint } from '../wire/endpoint.ts';
import type { Alive, Message, Ping } from '../wire/messages.ts';
import type { Listing, StreamMessage } from '../wire/stream.ts';
import { Detector } from './detector.ts';
import type { Environment, SwimOptions } from './environment.ts';
import { Hearsay } from './hearsay.ts';
import { Leads } from './leads.ts';
import { Pacer } from './pacer.ts';
import { Pings } from './pings.ts';
import { sendsPerRumour, timing } from './settings.ts';
import { Suspicions } from './suspicions.ts';
import { Sync } from './sync.ts';
import { View } from './view.ts';

export type TableSizes = Readonly<
  Record<'members' | 'tombstones' | 'lost' | 'rumours' | 'leads' | 'suspicions' | 'doubts' | 'pings', number>
>;

/** One member of a SWIM cluster, with Lifeguard. It does no I/O and reads no clock but its environment's. */
export class Swim {
  readonly view: View;
  readonly #pings: Pings;
  readonly #pacer: Pacer;
  readonly #suspicions: Suspicions;
  readonly #leads: Leads;
  readonly #detector: Detector;
  readonly #hearsay: Hearsay;
  readonly #sync: Sync;
  #awakeAt: number;
  #awakeAtWallClock: number;

  constructor(outside: Environment, options: SwimOptions) {
    // Whatever wakes the member first after a pause, timer or answer, must find the pause dealt with.
    const environment: Environment = {
      now: () => outside.now(),
      wallClock: () => outside.wallClock(),
      random: () => outside.random(),
      send: (to, messages) => outside.send(to, messages),
      after: (delay, action) =>
        outside.after(delay, () => {
          this.#noticePause();
          action();
        }),
      request: (to, message, timeout, done) =>
        outside.request(to, message, timeout, (reply) => {
          this.#noticePause();
          done(reply);
        }),
    };
    const view = new View(environment, options);
    this.view = view;
    this.#pings = new Pings(view);
    this.#pacer = new Pacer(environment);
    this.#suspicions = new Suspicions(view, this.#pings);
    this.#leads = new Leads(view, this.#pings, this.#suspicions, this.#pacer);
    this.#detector = new Detector(view, this.#pings, this.#suspicions, this.#pacer);
    this.#hearsay = new Hearsay(view, this.#suspicions, this.#leads, this.#detector);
    this.#sync = new Sync(view, this.#pings, this.#suspicions, this.#detector, this.#hearsay);
    this.#awakeAt = outside.now();
    this.#awakeAtWallClock = outside.wallClock();
    environment.after(outside.random() * timing.probeInterval, () => this.#tick());
  }

  /** This member, the living, and the dead that are still remembered. */
  list(): Listing[] {
    const { self, members, graveyard } = this.view;
    const living = [self, ...members.values()].map(
      (member): Listing => ({ member, state: this.#suspicions.has(member.name) ? 'suspect' : 'alive' }),
    );
    return [...living, ...[...graveyard.values()].map(({ member, state }) => ({ member, state }))];
  }

  sizes(): TableSizes {
    const { members, graveyard, rumours } = this.view;
    return {
      members: members.size,
      tombstones: graveyard.size,
      lost: graveyard.lostCount,
      rumours: rumours.size,
      leads: this.#leads.size,
      suspicions: this.#suspicions.size,
      doubts: this.#detector.doubts,
      pings: this.#pings.size,
    };
  }

  /** Whether a living member is listed at this address. */
  knows(endpoint: Endpoint): boolean {
    return [this.view.self, ...this.view.members.values()].some((member) => sameEndpoint(member.endpoint, endpoint));
  }

  join(seed: Endpoint, done: (error?: Error) => void): void {
    this.#sync.join(seed, done);
  }

  /** Drops a member without a word to others. It comes back if it is accepted and answers. */
  forget(name: string): void {
    this.#suspicions.drop(name);
    this.view.members.delete(name);
  }

  /** Tells enough members at once that the process may end straight afterwards. */
  leave(): void {
    const { self } = this.view;
    const notice = this.view.accusation('dead', self.name, self.incarnation);
    this.view.leaving = true;
    this.view.spread(notice);
    this.announce(notice);
  }

  /** Sends a message straight to as many members as a rumour would go to. */
  announce(message: Message): void {
    const { members, environment, clusterSize } = this.view;
    for (const { endpoint } of members.pick(sendsPerRumour(clusterSize))) {
      environment.send(endpoint, [message]);
    }
  }

  onPacket(messages: readonly Message[], origin: Endpoint): void {
    this.#noticePause();
    for (const message of messages) {
      switch (message.kind) {
        case 'ping':
          this.#onPing(message, origin);
          break;
        case 'indirectPing':
          this.#pings.relay(message, message.sender?.endpoint ?? origin);
          break;
        case 'ack':
        case 'nack':
          this.#pings.onAnswer(message);
          break;
        case 'alive':
          if (this.view.options.fenced || this.#isOurBusiness(message, messages, origin)) {
            this.#hearsay.onAlive(message, true);
          }
          break;
        case 'suspect':
        case 'dead':
          this.#hearsay.onAccusation(message, origin);
          break;
        case 'user':
          break;
      }
    }
  }

  /** Gives the reply to a TCP request, if it deserves one. */
  onRequest(request: StreamMessage): StreamMessage | undefined {
    this.#noticePause();
    if (request.kind === 'ping' && this.#isForSelf(request)) {
      return { kind: 'ack', sequence: request.sequence };
    }
    return request.kind === 'pushPull' ? this.#sync.answer(request) : undefined;
  }

  #isForSelf({ name }: Ping): boolean {
    return name === '' || name === this.view.self.name;
  }

  /** Another cluster keeps gossiping to an address that one of its members once had. That must introduce nobody. */
  #isOurBusiness({ name }: Alive, packet: readonly Message[], origin: Endpoint): boolean {
    const { self, members, graveyard } = this.view;
    if (name === self.name || members.get(name) || graveyard.get(name) || this.#leads.has(name)) {
      return true;
    }
    return packet.some((message) => message.kind === 'ping' && message.name === self.name) || this.knows(origin);
  }

  #onPing(ping: Ping, origin: Endpoint): void {
    if (!this.#isForSelf(ping)) {
      return;
    }
    const { view } = this;
    const { sender, sequence } = ping;
    const ack: Message = { kind: 'ack', sequence };
    if (!sender || view.members.get(sender.name)) {
      view.sendWithRumours(sender?.endpoint ?? origin, [ack]);
    } else if (sender.name === view.self.name || this.#leads.has(sender.name)) {
      view.environment.send(sender.endpoint, [ack]);
    } else {
      // The sender counts itself in, and this member does not. An accusation makes it say who it is.
      const incarnation = view.graveyard.get(sender.name)?.incarnation ?? 0;
      view.environment.send(sender.endpoint, [view.accusation('suspect', sender.name, incarnation), ack]);
    }
  }

  #tick(): void {
    const { environment, graveyard } = this.view;
    const now = environment.now();
    environment.after(timing.probeInterval, () => this.#tick());
    graveyard.expire(now);
    this.#detector.tick();
    this.#sync.tick(now);
  }

  /** After a long pause, rumours and answers that were waiting are stale, and any member may have died. */
  #noticePause(): void {
    const { environment, members, rumours, counters } = this.view;
    const now = environment.now();
    const wallClock = environment.wallClock();
    const gap = Math.max(now - this.#awakeAt, wallClock - this.#awakeAtWallClock);
    this.#awakeAt = now;
    this.#awakeAtWallClock = wallClock;
    if (gap < timing.longPause || this.view.leaving) {
      return;
    }
    counters.pauses++;
    rumours.clear();
    this.#pings.abandon();
    this.#pacer.clear();
    this.#leads.clear();
    this.#detector.reset();
    this.#suspicions.dropAll();
    this.view.riseAbove(0);
    this.#sync.repairSoon();
    for (const member of members.values()) {
      this.#detector.doubt(member);
    }
  }
}
