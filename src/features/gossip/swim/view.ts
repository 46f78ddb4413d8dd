import type { Endpoint } from '../wire/endpoint.ts';
import { LARGEST_U32 } from '../wire/fields.ts';
import type { Accusation, Alive, Message, Rumour } from '../wire/messages.ts';
import { PART_OVERHEAD, sizeOf } from '../wire/size.ts';
import type { Environment, SwimOptions, Timer } from './environment.ts';
import { Graveyard } from './graveyard.ts';
import { RumourQueue } from './rumours.ts';
import { FAN_OUT, sendsPerRumour, timing, WORST_HEALTH } from './settings.ts';
import { MemberTable } from './table.ts';

/** What one member believes, and its means of telling others. Every part of the state machine shares it. */
export class View {
  readonly environment: Environment;
  readonly options: SwimOptions;
  readonly members: MemberTable;
  readonly graveyard: Graveyard;
  readonly rumours: RumourQueue = new RumourQueue();
  readonly counters = { refutations: 0, leadsUnanswered: 0, refused: 0, overLimit: 0, pauses: 0, conflicts: 0 };
  self: Alive;
  /** Lifeguard's score of this member's own trouble: 0 is well. */
  health = 0;
  leaving = false;
  #gossiping = false;

  constructor(environment: Environment, options: SwimOptions) {
    const { name, endpoint, meta, versions } = options;
    this.environment = environment;
    this.options = options;
    this.members = new MemberTable(() => environment.random());
    this.graveyard = new Graveyard((member) => this.isImportant(member));
    // Counting from the time of day puts a restarted member above its former life at once. With a wrong clock it
    // gets there by refuting.
    const incarnation = Math.max(1, Math.floor(environment.wallClock() / 1000) - 1_700_000_000) % 2 ** 30;
    this.self = { kind: 'alive', name, incarnation, endpoint, meta, versions };
  }

  get clusterSize(): number {
    return this.members.size + 1;
  }

  isImportant(member: Alive): boolean {
    return this.options.important?.(member) ?? false;
  }

  adjustHealth(change: number): void {
    this.health = Math.max(0, Math.min(WORST_HEALTH, this.health + change));
  }

  accusation(kind: Accusation['kind'], name: string, incarnation: number): Accusation {
    return { kind, name, incarnation, accuser: this.self.name };
  }

  /** Announces this member with an incarnation above the given one. */
  riseAbove(incarnation: number): void {
    const highest = Math.max(incarnation, this.self.incarnation);
    this.self = { ...this.self, incarnation: Math.min(LARGEST_U32, highest + 1) };
    this.spread(this.self);
  }

  spread(rumour: Rumour): void {
    this.rumours.add(rumour);
    this.resumeGossip();
  }

  /** The gossip timer runs only while there is something to tell, so an idle member wakes less. */
  resumeGossip(): void {
    if (!this.#gossiping) {
      this.#gossiping = true;
      this.environment.after((this.environment.random() * timing.gossipInterval) / 2, () => this.#gossip());
    }
  }

  /** Sends a packet, with rumours in the room that is left. */
  sendWithRumours(to: Endpoint, packet: Message[]): void {
    if (this.rumours.size > 0) {
      const used = packet.reduce((total, message) => total + sizeOf(message) + PART_OVERHEAD, 0);
      this.rumours.fill(packet, this.options.packetRoom - used, sendsPerRumour(this.clusterSize));
    }
    if (packet.length > 0) {
      this.environment.send(to, packet);
    }
  }

  /** A timer for giving up on an answer. If the process stalled, it first lets the waiting packets be read. */
  deadline(delay: number, action: () => void): Timer {
    const due = this.environment.now() + delay;
    let timer = this.environment.after(delay, () => {
      if (this.environment.now() - due > timing.stall) {
        timer = this.environment.after(timing.probeTimeout, action);
      } else {
        action();
      }
    });
    return { cancel: () => timer.cancel() };
  }

  #gossip(): void {
    this.#gossiping = this.rumours.size > 0 && this.members.size > 0;
    if (this.#gossiping) {
      for (const { endpoint } of this.members.pick(FAN_OUT)) {
        this.sendWithRumours(endpoint, []);
      }
      this.environment.after(timing.gossipInterval, () => this.#gossip());
    }
  }
}
