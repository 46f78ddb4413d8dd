// Keeps a node's copy of the plan. It polls slowly while no Service needs anything, and watches while one does.
import { rm } from 'node:fs/promises';
import { hasStatus } from '../../base/clients/kubernetes.ts';
import type { ConfigMap } from '../../base/clients/kubernetes-types.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { mapAtMost } from '../../base/concurrency.ts';
import { succeeds } from '../../base/errors.ts';
import { readIfExists, writeDurably } from '../../base/files.ts';
import { loop, type Task, Trigger, Watched } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND } from '../../base/time.ts';
import { paths } from '../../model/paths.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Member } from '../../runtime/members.ts';
import { SYSTEM_CONFIG_MAPS } from '../../runtime/roster.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { whileTrue } from '../../runtime/when.ts';
import { type Plan, planIn, RECORD_NAME, RECORD_PATH, type RecordData, UNUSED } from './plan.ts';
import { nudge } from './routes.ts';
import { entryFor, writeEntry } from './settings.ts';

/** It outlives the daemon and not the host, as do kube-proxy's rules, without which an address is of no use. */
const SAVED_PLAN = `${paths.run}/load-balancer.json`;
/** A starting API server refuses for a moment, and a deleted plan is soon written again. A removed node stays refused. */
const GONE_FOR_GOOD = 30 * SECOND;
const RETRY = 5 * SECOND;

/** Not waited for: a node that misses it reads the plan within a minute. */
export function nudgeAll({ cluster }: NodeContext, members: readonly Member[]): void {
  void mapAtMost(16, members, (member) => succeeds(callMember(cluster.value, member, nudge, {})));
}

export class Follower {
  readonly plan: Watched<Plan>;
  /** Fires when anything in the record has changed. */
  readonly record: Watched<string> = new Watched('{}');
  readonly nudged: Trigger = new Trigger();
  readonly #context: NodeContext;
  readonly #mirror: Mirror<ConfigMap, RecordData>;
  #text: string | undefined;
  #deniedSince: number | undefined;

  private constructor(context: NodeContext, saved: string | undefined) {
    this.#context = context;
    this.#text = saved;
    this.plan = new Watched(planIn(saved) ?? UNUSED);
    this.#mirror = new Mirror(context.api, {
      path: SYSTEM_CONFIG_MAPS,
      fieldSelector: `metadata.name=${RECORD_NAME}`,
      project: ({ data }) => data ?? {},
    });
  }

  static async open(context: NodeContext): Promise<Follower> {
    return new Follower(context, await readIfExists(SAVED_PLAN));
  }

  get tasks(): Task[] {
    const on = [this.#mirror, this.nudged, this.#context.config];
    return [
      whileTrue([this.plan], () => this.plan.value.leader !== undefined, this.#mirror.run),
      loop({ name: "the load balancer's plan", interval: MINUTE, on }, (signal) => this.#pass(signal)),
    ];
  }

  async #pass(signal: AbortSignal): Promise<number | undefined> {
    let data: RecordData;
    try {
      data = this.#mirror.synced
        ? (this.#mirror.items.get(RECORD_NAME) ?? {})
        : ((await this.#context.api.find<ConfigMap>(RECORD_PATH, { signal }))?.data ?? {});
      await this.#offerSettings(data, signal);
    } catch (error) {
      // The last plan stands while the API is away, which the health part reports.
      if (hasStatus(error, 401, 403)) {
        return this.#goWithout();
      }
      this.#deniedSince = undefined;
      return RETRY;
    }
    this.record.set(JSON.stringify(data));
    if (this.plan.value.leader && !planIn(data.plan)) {
      return this.#goWithout();
    }
    this.#deniedSince = undefined;
    await this.#take(data.plan);
    return undefined;
  }

  async #goWithout(): Promise<number> {
    this.#deniedSince ??= monotonic();
    if (monotonic() - this.#deniedSince > GONE_FOR_GOOD) {
      await this.#take(undefined);
    }
    return RETRY;
  }

  async #offerSettings(data: RecordData, signal: AbortSignal): Promise<void> {
    const { api, node, config, members } = this.#context;
    const [key, entry] = [`server.${node.value.name}`, entryFor(config.value)];
    if (node.value.role === 'server' && data[key] !== entry) {
      await writeEntry(api, key, entry, signal);
      nudgeAll(this.#context, members.servers);
    }
  }

  async #take(text: string | undefined): Promise<void> {
    if (text !== this.#text) {
      this.plan.set(planIn(text) ?? UNUSED);
      await (text === undefined ? rm(SAVED_PLAN, { force: true }) : writeDurably(SAVED_PLAN, text));
      this.#text = text;
    }
  }
}
