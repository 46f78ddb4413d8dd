import { MINUTE } from '../../../base/time.ts';
import { type Endpoint, sameEndpoint } from '../wire/endpoint.ts';
import { LARGEST_U32 } from '../wire/fields.ts';
import type { Alive, Message } from '../wire/messages.ts';
import type { Pacer } from './pacer.ts';
import type { Pings } from './pings.ts';
import { limits } from './settings.ts';
import type { Suspicions } from './suspicions.ts';
import type { View } from './view.ts';

const ATTEMPTS = 3;

interface Lead {
  member: Alive;
  /** Whether the rest of the cluster should hear of it, once it has answered. */
  readonly isNews: boolean;
  attempts: number;
}

/**
 * Word that an unknown or buried member is alive, or that a known one has moved, is only a lead. It is neither listed
 * nor passed on until the member answers a fresh ping by name. This is why the dead stay dead.
 */
export class Leads {
  readonly #view: View;
  readonly #pings: Pings;
  readonly #suspicions: Suspicions;
  readonly #pacer: Pacer;
  readonly #open = new Map<string, Lead>();
  readonly #conflictsReportedAt = new Map<string, number>();

  constructor(view: View, pings: Pings, suspicions: Suspicions, pacer: Pacer) {
    this.#view = view;
    this.#pings = pings;
    this.#suspicions = suspicions;
    this.#pacer = pacer;
  }

  get size(): number {
    return this.#open.size;
  }

  has(name: string): boolean {
    return this.#open.has(name);
  }

  offer(member: Alive, isNews: boolean): void {
    const open = this.#open.get(member.name);
    if (open && member.incarnation <= open.member.incarnation) {
      return;
    }
    const important = this.#view.isImportant(member);
    // The last few places are kept for important members, so that a flood cannot shut them out.
    if (!open && this.#open.size >= limits.leads - (important ? 0 : 100)) {
      this.#view.counters.overLimit++;
    } else if (this.#view.options.accept?.(member) === false) {
      this.#view.counters.refused++;
    } else if (open) {
      open.member = member;
    } else {
      const lead: Lead = { member, isNews, attempts: 0 };
      this.#open.set(member.name, lead);
      this.#pacer.add(() => this.#check(lead), important);
    }
  }

  clear(): void {
    this.#open.clear();
  }

  /** The incarnation of the name's former life, which the lead must exceed. */
  #formerIncarnation(name: string): number {
    const listed = this.#view.members.get(name);
    const former = listed ? this.#suspicions.incarnationOf(listed) : this.#view.graveyard.get(name)?.incarnation;
    // Nobody can rise above the largest number, so there an answer alone must do.
    return former === undefined || former === LARGEST_U32 ? -1 : former;
  }

  #check(lead: Lead): void {
    const { name, endpoint, incarnation } = lead.member;
    const former = this.#formerIncarnation(name);
    // Whoever is checked learns of this member in the same packet, and of any death that it has to refute.
    const preface: Message[] = this.#view.leaving ? [] : [this.#view.self];
    if (incarnation <= former) {
      preface.push(this.#view.accusation('suspect', name, former));
    }
    const sent = this.#pings.ask(name, endpoint, preface, (answered) => {
      if (answered && sameEndpoint(endpoint, lead.member.endpoint)) {
        this.#onAnswer(lead);
      } else {
        this.#retry(lead);
      }
    });
    if (!sent) {
      this.#open.delete(name);
    }
  }

  #retry(lead: Lead): void {
    if (++lead.attempts < ATTEMPTS) {
      this.#pacer.add(() => this.#check(lead), this.#view.isImportant(lead.member));
      return;
    }
    const { name, incarnation } = lead.member;
    this.#open.delete(name);
    this.#view.counters.leadsUnanswered++;
    if (name === this.#view.self.name && incarnation >= this.#view.self.incarnation && !this.#view.leaving) {
      // It was this member's own former life, at an earlier address.
      this.#view.riseAbove(incarnation);
    }
  }

  #onAnswer(lead: Lead): void {
    const { self, members } = this.#view;
    const { member } = lead;
    const listed = members.get(member.name);
    if (member.name === self.name) {
      this.#reportConflict(self, member.endpoint);
    } else if (listed && !sameEndpoint(listed.endpoint, member.endpoint)) {
      this.#checkOldAddress(lead, member, listed, 2);
    } else {
      this.#admit(lead, member);
    }
  }

  #checkOldAddress(lead: Lead, moved: Alive, listed: Alive, attempts: number): void {
    const sent = this.#pings.ask(listed.name, listed.endpoint, [], (answered) => {
      if (answered) {
        this.#reportConflict(listed, moved.endpoint);
      } else if (attempts > 1) {
        this.#checkOldAddress(lead, moved, listed, attempts - 1);
      } else {
        this.#admit(lead, sameEndpoint(lead.member.endpoint, moved.endpoint) ? lead.member : moved);
      }
    });
    if (!sent) {
      this.#open.delete(listed.name);
    }
  }

  #admit(lead: Lead, member: Alive): void {
    const { members, graveyard, options, counters } = this.#view;
    if (member.incarnation <= this.#formerIncarnation(member.name)) {
      // It lives, but its refutation has not come yet. Listed now, it would be buried again by the old notice.
      this.#retry(lead);
      return;
    }
    this.#open.delete(member.name);
    const listed = members.get(member.name);
    if (!listed && members.size >= limits.members) {
      counters.overLimit++;
      return;
    }
    this.#suspicions.drop(member.name);
    graveyard.remove(member.name);
    members.set(member);
    if (lead.isNews) {
      this.#view.rumours.add(member);
    }
    this.#view.resumeGossip();
    options.onEvent({ kind: listed ? 'update' : 'join', member });
  }

  #reportConflict(member: Alive, rival: Endpoint): void {
    const now = this.#view.environment.now();
    this.#open.delete(member.name);
    for (const [name, reportedAt] of this.#conflictsReportedAt) {
      if (now - reportedAt > MINUTE) {
        this.#conflictsReportedAt.delete(name);
      }
    }
    if (!this.#conflictsReportedAt.has(member.name) && this.#conflictsReportedAt.size < limits.conflicts) {
      this.#conflictsReportedAt.set(member.name, now);
      this.#view.counters.conflicts++;
      this.#view.options.onEvent({ kind: 'conflict', member, rival });
    }
  }
}
