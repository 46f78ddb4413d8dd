import { randomBytes } from 'node:crypto';
import { hasStatus } from '../../base/clients/kubernetes.ts';
import type { ConfigMap } from '../../base/clients/kubernetes-types.ts';
import type { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { loop, runTasks, type Source, type Watched } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { applyAll, pathOf } from '../../runtime/objects/objects.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { portPolicy } from './admission.ts';
import { chooseWishes, decide, type Terms } from './decide.ts';
import { nudgeAll } from './follower.ts';
import { reservedPorts } from './from-nodes.ts';
import { describeHost } from './host.ts';
import { type Plan, planIn, RECORD_PATH, UNUSED } from './plan.ts';
import { forget, publish } from './publish.ts';
import { findRival } from './rivals.ts';
import type { Report } from './routes.ts';
import type { Service, Wish } from './services.ts';
import { agree, entryFor, writeEntry } from './settings.ts';
import { Watches } from './watches.ts';

const RIVAL_INTERVAL = 10 * SECOND;

/** Decides what each Service gets, for one spell as the leading server. */
export class Leader {
  readonly #context: NodeContext;
  readonly #services: Mirror<Service, Wish>;
  readonly #reports: Watched<ReadonlyMap<string, Report>>;
  readonly #watches: Watches;
  readonly #term = randomBytes(4).toString('hex');
  #rival: { readonly found: string | undefined; readonly at: number } | undefined;
  #marked = new Set<string>();
  #policy: { readonly wanted: boolean; readonly at: number } | undefined;

  constructor(context: NodeContext, services: Mirror<Service, Wish>, reports: Watched<ReadonlyMap<string, Report>>) {
    this.#context = context;
    this.#services = services;
    this.#reports = reports;
    this.#watches = new Watches(context.api);
  }

  run(record: Source, signal: AbortSignal): Promise<void> {
    const { config, agreed, members } = this.#context;
    this.#reports.set(new Map());
    const on = [this.#services, this.#reports, record, config, agreed, members, ...this.#watches.sources];
    const deciding = loop({ name: 'load balancer', interval: MINUTE, on }, (inner) =>
      // A Service has changed under the pass, and its watch is about to say so.
      this.#pass(inner).catch((error: unknown) => (hasStatus(error, 409) ? SECOND : Promise.reject<number>(error))),
    );
    return runTasks(signal, [...this.#watches.tasks, deciding]);
  }

  async #pass(signal: AbortSignal): Promise<number | undefined> {
    const { api, node, cluster, config, members } = this.#context;
    const isOff = isAgreed(this.#context, 'loadBalancer.enabled: false');
    if (!this.#services.synced || isOff === undefined) {
      return undefined;
    }
    const { name } = node.value;
    const data = (await api.find<ConfigMap>(RECORD_PATH, { signal }))?.data ?? {};
    const before = planIn(data.plan) ?? UNUSED;
    const {
      enabled: isPossible,
      addresses,
      ofApi,
      warnings,
    } = agree(
      { ...data, [`server.${name}`]: entryFor(config.value) ?? '' },
      members.servers.map((server) => server.name),
    );
    const enabled = isPossible && !isOff;
    const all = [...this.#services.items.values()];
    const hasNew = all.some((wish) => !wish.condition && !wish.servedBy);
    const terms: Terms = {
      enabled,
      pool: { ...cluster.value, addresses, ofApi },
      reserved: reservedPorts(config.value, cluster.value),
      rival: enabled ? await this.#findRival(hasNew, signal) : undefined,
    };
    const { wishes, aside } = chooseWishes(all, terms);
    const reports = new Map(this.#reports.value);
    if (addresses.length > 0 && wishes.length > 0 && !reports.has(name)) {
      // Its own network is enough to give out an address.
      reports.set(name, await describeHost(cluster.value));
    }
    const seen = this.#watches.see(wishes, addresses.length === 0, members.list, reports);
    if (!seen) {
      return undefined;
    }
    const { plan, outcomes } = decide(terms, aside, { ...seen, wishes, before });
    plan.warnings.push(...warnings);
    plan.leader = wishes.length > 0 ? { name, term: this.#term } : undefined;
    // One Service that cannot be written must not hold up the others.
    const failures: unknown[] = [];
    await this.#keepPolicy(plan, terms, signal).catch((error: unknown) => failures.push(error));
    for (const wish of all) {
      await publish(api, wish, outcomes.get(wish.key), signal).catch((error: unknown) => failures.push(error));
    }
    const conflict = failures.find((error) => hasStatus(error, 409));
    if (conflict) {
      throw conflict;
    }
    await this.#writePlan(plan, before, signal);
    for (const key of [...this.#marked].filter((each) => !this.#services.items.has(each))) {
      await forget(api, key, signal);
    }
    this.#marked = new Set(outcomes.keys());
    if (failures.length > 0) {
      throw failures[0];
    }
    return aside && hasNew ? RIVAL_INTERVAL : undefined;
  }

  /** A Service that nobody serves yet is taken only after a fresh look. */
  async #findRival(afresh: boolean, signal: AbortSignal): Promise<string | undefined> {
    if (afresh || !this.#rival || monotonic() - this.#rival.at >= RIVAL_INTERVAL) {
      this.#rival = { found: await findRival(this.#context.api, this.#context.config.value, signal), at: monotonic() };
    }
    return this.#rival.found;
  }

  async #keepPolicy({ ports }: Plan, { reserved }: Terms, signal: AbortSignal): Promise<void> {
    const { api } = this.#context;
    const wanted = Object.keys(ports).length > 0;
    if (wanted !== this.#policy?.wanted || (wanted && monotonic() - this.#policy.at > 10 * MINUTE)) {
      const objects = portPolicy(reserved);
      await (wanted
        ? applyAll(api, objects, signal)
        : Promise.all(objects.map((object) => api.remove(pathOf(object), { signal }))));
      this.#policy = { wanted, at: monotonic() };
    }
  }

  async #writePlan(plan: Plan, before: Plan, signal: AbortSignal): Promise<void> {
    // Reading puts the keys in one order.
    const text = JSON.stringify(planIn(JSON.stringify(plan)));
    if (text !== JSON.stringify(before)) {
      await writeEntry(this.#context.api, 'plan', text, signal);
      if (!before.leader) {
        nudgeAll(this.#context, this.#context.members.list);
      }
    }
  }
}
