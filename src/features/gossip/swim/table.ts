import type { Alive } from '../wire/messages.ts';

/** The other members that are alive or suspect, with a shuffled order in which to probe them. */
export class MemberTable {
  readonly #members = new Map<string, Alive>();
  readonly #random: () => number;
  /** May hold names that were removed; it is rebuilt before they are half of it. */
  #order: string[] = [];
  #cursor = 0;

  constructor(random: () => number) {
    this.#random = random;
  }

  get size(): number {
    return this.#members.size;
  }

  get(name: string): Alive | undefined {
    return this.#members.get(name);
  }

  values(): IterableIterator<Alive> {
    return this.#members.values();
  }

  set(member: Alive): void {
    const before = this.#members.size;
    this.#members.set(member.name, member);
    if (this.#members.size > before) {
      this.#shuffleIn(member.name);
    }
  }

  delete(name: string): void {
    this.#members.delete(name);
    if (this.#order.length > 2 * this.#members.size) {
      this.#startLap();
    }
  }

  /** Each member comes up once in a lap, which bounds the time until a failure is noticed. */
  nextToProbe(): Alive | undefined {
    while (this.#members.size > 0) {
      if (this.#cursor >= this.#order.length) {
        this.#startLap();
      }
      const member = this.#members.get(this.#order[this.#cursor++] ?? '');
      if (member) {
        return member;
      }
    }
    return undefined;
  }

  /** Up to `count` different members, at random. */
  pick(count: number, except?: string): Alive[] {
    const picked: Alive[] = [];
    for (let tries = 0; tries < 8 * count && picked.length < count; tries++) {
      const member = this.#members.get(this.#order[Math.floor(this.#random() * this.#order.length)] ?? '');
      if (member && member.name !== except && !picked.includes(member)) {
        picked.push(member);
      }
    }
    return picked;
  }

  #startLap(): void {
    this.#order = [];
    this.#cursor = 0;
    for (const name of this.#members.keys()) {
      this.#shuffleIn(name);
    }
  }

  /** Puts a name at a random place in what is left of the lap. */
  #shuffleIn(name: string): void {
    const place = this.#cursor + Math.floor(this.#random() * (this.#order.length - this.#cursor + 1));
    this.#order.push(this.#order[place] ?? name);
    this.#order[place] = name;
  }
}
