import { messageOf } from '../../../base/errors.ts';
import { loop, runTasks, type Task } from '../../../base/tasks.ts';
import { MINUTE, monotonic, SECOND, withDeadline } from '../../../base/time.ts';
import type { Member } from '../../../runtime/members.ts';
import { type Asked, ask, type Observation } from '../../doctor/validate/observation.ts';
import type { NodeOverview } from '../routes.ts';
import { type ApiFacts, watchApi } from './api-watch.ts';
import { assess, type Picture } from './assess.ts';
import { isSteady, nodesInPlannedWork, type Trial } from './facts.ts';
import { trialPause, whomToAsk } from './pace.ts';
import type { PageSource, Roster } from './source.ts';

/** What is remembered of one node. Times are monotonic. */
interface Contact {
  askedAt?: number;
  asking?: boolean;
  answer?: Asked<NodeOverview>;
  lastHeard?: NodeOverview | undefined;
  plannedAt?: number;
  unsteadyAt?: number;
}

/** A node's pods, and what depends on a restarted program, come back a little after it. */
const AFTERMATH = 15 * SECOND;
const TOO_OLD = 4 * SECOND;

/** Keeps a picture of the cluster current for as long as it runs. No slow answer holds up another. */
export class ClusterWatch {
  readonly #source: PageSource;
  readonly #api: ReturnType<typeof watchApi>;
  readonly #contacts = new Map<string, Contact>();
  #trial: { readonly observation: Observation; readonly startedAt: number } | undefined;
  #picture: Picture | undefined;
  #pictureAt = 0;
  #serverPlannedAt = Number.NEGATIVE_INFINITY;
  #failure: string | undefined;

  constructor(source: PageSource) {
    this.#source = source;
    this.#api = watchApi(source.api);
  }

  /** Undefined until the first outcome. An old picture is never given out. */
  get latest(): Asked<Picture> | undefined {
    if (this.#picture && monotonic() - this.#pictureAt < TOO_OLD) {
      return { value: this.#picture };
    }
    const error = this.#failure ?? (this.#picture && 'the server is slow to answer');
    return error === undefined ? undefined : { error };
  }

  readonly run: Task = (signal) =>
    runTasks(signal, [
      ...this.#api.tasks,
      loop({ name: 'status page', interval: SECOND }, () => this.#round()),
      loop({ name: 'trials', interval: SECOND }, this.#trying()),
    ]);

  async #round(): Promise<number> {
    try {
      const roster = await this.#source.roster();
      this.#failure = undefined;
      this.#askAround(roster.members);
      const api = this.#api.read();
      const hasServers = roster.members.every(({ name, role }) => role !== 'server' || this.#contactOf(name).answer);
      if (api && (hasServers || this.#picture)) {
        this.#draw(roster, api);
      }
    } catch (error) {
      this.#failure = messageOf(error);
    }
    return SECOND;
  }

  #contactOf(name: string): Contact {
    const contact = this.#contacts.get(name) ?? {};
    this.#contacts.set(name, contact);
    return contact;
  }

  #askAround(members: readonly Member[]): void {
    const now = monotonic();
    const stirring = new Set(this.#picture?.nodes.filter((node) => node.isStirring).map(({ name }) => name));
    const candidates = members
      .map((member) => ({ ...member, contact: this.#contactOf(member.name) }))
      .filter(({ contact }) => !contact.asking)
      .map((each) => ({ ...each, askedAt: each.contact.askedAt, stirring: stirring.has(each.name) }));
    for (const { contact, askedAt, stirring, ...member } of whomToAsk(candidates, now)) {
      Object.assign(contact, { askedAt: now, asking: true });
      void ask(this.#source.overview(member)).then((answer) => {
        Object.assign(contact, { answer, lastHeard: answer.value ?? contact.lastHeard, asking: false });
      });
    }
  }

  #draw(roster: Roster, api: ApiFacts): void {
    const now = monotonic();
    const atWork = nodesInPlannedWork(api);
    const never = Number.NEGATIVE_INFINITY;
    const nodes = roster.members.map((member) => {
      const contact = this.#contactOf(member.name);
      const { answer, lastHeard } = contact;
      if (atWork.has(member.name) || answer?.value?.status.programs.some(({ planned }) => planned)) {
        contact.plannedAt = now;
      }
      if (answer && !isSteady(answer)) {
        contact.unsteadyAt = now;
      }
      return { member, answer, lastHeard, isPlanned: now - (contact.plannedAt ?? never) < AFTERMATH };
    });
    if (nodes.some(({ member, isPlanned }) => isPlanned && member.role === 'server')) {
      this.#serverPlannedAt = now;
    }
    this.#picture = assess({ roster, nodes, api, trial: this.#lastTrial(), time: Date.now() });
    this.#pictureAt = now;
  }

  #lastTrial(): Trial | undefined {
    if (!this.#trial) {
      return undefined;
    }
    const { observation, startedAt } = this.#trial;
    const spoilt = observation.members
      .filter(({ member, report }) => !report.value || (this.#contactOf(member.name).unsteadyAt ?? -1) >= startedAt)
      .map(({ member }) => member.name);
    return { observation, spoilt: new Set(spoilt) };
  }

  #trying(): (signal: AbortSignal) => Promise<void> {
    let endedAt = Number.NEGATIVE_INFINITY;
    return async (signal) => {
      const inDoubt = this.#picture?.wantsTrial ?? false;
      if (monotonic() - endedAt >= trialPause(this.#picture?.nodes.length ?? 0, inDoubt)) {
        const startedAt = monotonic();
        const deadline = { what: 'the trial', timeout: 10 * MINUTE, signal };
        // The outcome of a trial that could not be made is not known, and the page says so.
        const { value: observation } = await ask(withDeadline(deadline, () => this.#source.observe()));
        // While a server restarts, a Service may send any node to its API or its DNS pod.
        if (this.#serverPlannedAt < startedAt - SECOND) {
          this.#trial = observation && { observation, startedAt };
        }
        endedAt = monotonic();
      }
    };
  }
}
