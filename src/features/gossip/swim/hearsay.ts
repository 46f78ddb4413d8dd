import { type Endpoint, sameEndpoint } from '../wire/endpoint.ts';
import type { Accusation, Alive } from '../wire/messages.ts';
import type { Detector } from './detector.ts';
import type { Leads } from './leads.ts';
import type { Suspicions } from './suspicions.ts';
import type { View } from './view.ts';

/** How many members, on average, probe a new suspect at once instead of leaving confirmation to chance. */
const SECOND_OPINIONS = 4;

function sameBytes(first: Uint8Array, second: Uint8Array): boolean {
  return first === second || Buffer.compare(first, second) === 0;
}

/** The rules for what others say about a member. */
export class Hearsay {
  readonly #view: View;
  readonly #suspicions: Suspicions;
  readonly #leads: Leads;
  readonly #detector: Detector;

  constructor(view: View, suspicions: Suspicions, leads: Leads, detector: Detector) {
    this.#view = view;
    this.#suspicions = suspicions;
    this.#leads = leads;
    this.#detector = detector;
  }

  onAlive(member: Alive, isNews: boolean): void {
    const view = this.#view;
    const listed = member.name === view.self.name ? view.self : view.members.get(member.name);
    if (listed === member) {
      return;
    }
    if (!listed || !sameEndpoint(listed.endpoint, member.endpoint)) {
      this.#leads.offer(member, isNews);
    } else if (listed === view.self) {
      const differs = !sameBytes(member.meta, listed.meta) || !sameBytes(member.versions, listed.versions);
      if (member.incarnation > listed.incarnation || (member.incarnation === listed.incarnation && differs)) {
        this.#refute(member.incarnation);
      }
    } else if (member.incarnation > this.#suspicions.incarnationOf(listed)) {
      this.#update(listed, member);
    }
  }

  /** `origin` is who passed the accusation on, if it came in a packet. */
  onAccusation(accusation: Accusation, origin?: Endpoint): void {
    const view = this.#view;
    if (accusation.name === view.self.name) {
      if (accusation.incarnation >= view.self.incarnation) {
        this.#refute(accusation.incarnation);
        view.adjustHealth(1);
      }
      // Even an old accusation shows that its bearer has missed the refutation.
      if (origin && !view.leaving) {
        view.environment.send(origin, [view.self]);
      }
      return;
    }
    const member = view.members.get(accusation.name);
    if (!member) {
      const tombstone = view.graveyard.get(accusation.name);
      if (tombstone && accusation.incarnation > tombstone.incarnation) {
        tombstone.incarnation = accusation.incarnation;
      }
    } else if (accusation.kind === 'dead') {
      this.#suspicions.onDead(member, accusation);
    } else if (this.#suspicions.onSuspect(member, accusation)) {
      if (view.environment.random() * view.members.size < SECOND_OPINIONS) {
        this.#detector.doubt(member);
      }
    }
  }

  #refute(incarnation: number): void {
    if (!this.#view.leaving) {
      this.#view.counters.refutations++;
      this.#view.riseAbove(incarnation);
    }
  }

  #update(listed: Alive, member: Alive): void {
    const { members, options, counters } = this.#view;
    const changed = !sameBytes(listed.meta, member.meta);
    if (changed && options.accept?.(member) === false) {
      counters.refused++;
      return;
    }
    members.set(member);
    this.#view.spread(member);
    if (this.#suspicions.drop(member.name)) {
      options.onEvent({ kind: 'alive', member });
    }
    if (changed) {
      options.onEvent({ kind: 'update', member });
    }
  }
}
