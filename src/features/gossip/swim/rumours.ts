import type { Message, Rumour } from '../wire/messages.ts';
import { PART_LIMIT } from '../wire/packet.ts';
import { PART_OVERHEAD, sizeOf } from '../wire/size.ts';
import { limits } from './settings.ts';

/** A link in a ring. The head of each ring is a link without a rumour. */
class Link {
  rumour: Rumour | undefined;
  size = 0;
  sends = 0;
  previous: Link = this;
  next: Link = this;

  detach(): void {
    this.previous.next = this.next;
    this.next.previous = this.previous;
  }

  insertAfter(head: Link): void {
    this.previous = head;
    this.next = head.next;
    head.next.previous = this;
    head.next = this;
  }
}

/** What is still to be told: one rumour for each member, least sent first, then newest first. */
export class RumourQueue {
  readonly #byName = new Map<string, Link>();
  /** One ring for each number of sends so far. */
  readonly #rings: Link[] = [];

  get size(): number {
    return this.#byName.size;
  }

  add(rumour: Rumour): void {
    let link = this.#byName.get(rumour.name);
    if (!link) {
      if (this.#byName.size >= limits.rumours) {
        this.#drop(this.#rings.findLast((ring) => ring.next !== ring)?.previous);
      }
      link = new Link();
      this.#byName.set(rumour.name, link);
    }
    link.detach();
    link.rumour = rumour;
    link.size = sizeOf(rumour) + PART_OVERHEAD;
    link.sends = 0;
    link.insertAfter(this.#ring(0));
  }

  /** Adds rumours to a packet until `room` bytes are used, and retires those sent `sendLimit` times. */
  fill(packet: Message[], room: number, sendLimit: number): void {
    const taken: Link[] = [];
    let left = room;
    for (const ring of this.#rings) {
      for (let link = ring.next; link.rumour && link.size <= left && packet.length < PART_LIMIT; link = link.next) {
        packet.push(link.rumour);
        taken.push(link);
        left -= link.size;
      }
    }
    for (const link of taken.reverse()) {
      if (++link.sends >= sendLimit) {
        this.#drop(link);
      } else {
        link.detach();
        link.insertAfter(this.#ring(link.sends));
      }
    }
  }

  clear(): void {
    this.#byName.clear();
    this.#rings.length = 0;
  }

  #drop(link: Link | undefined): void {
    if (link?.rumour) {
      link.detach();
      this.#byName.delete(link.rumour.name);
    }
  }

  #ring(sends: number): Link {
    let ring = this.#rings[sends];
    while (!ring) {
      this.#rings.push(new Link());
      ring = this.#rings[sends];
    }
    return ring;
  }
}
