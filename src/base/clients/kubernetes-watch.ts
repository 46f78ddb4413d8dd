import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../errors.ts';
import { log } from '../log.ts';
import { backoffDelay } from '../retry.ts';
import { type Task, Trigger } from '../tasks.ts';
import { monotonic, SECOND, sleep } from '../time.ts';
import { ApiError, type Kubernetes, type Status } from './kubernetes.ts';
import type { KubernetesObject } from './kubernetes-types.ts';

export interface MirrorOptions<T, Kept> {
  /** The collection, such as /api/v1/nodes. */
  readonly path: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** What to keep of each object; undefined leaves it out. Subscribers hear only of changes to what is kept. */
  readonly project: (object: T) => Kept | undefined;
  /** Objects are keyed by name unless this says otherwise, as it must for a path that spans namespaces. */
  readonly key?: (object: T) => string;
  /** How long each watch lasts, and so about how long a dead connection goes unnoticed. One minute by default. */
  readonly watchSeconds?: number;
}

type WatchEvent<T> =
  | { readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; readonly object: T }
  | { readonly type: 'ERROR'; readonly object: Status };

/** An API server that is starting or restarting is no news. This many failures take about five seconds. */
const QUIET_FAILURES = 6;

/** A local copy of a collection, kept current by `run`. It keeps its last contents while the API is away. */
export class Mirror<T extends KubernetesObject, Kept = T> extends Trigger {
  readonly #api: Kubernetes;
  readonly #options: MirrorOptions<T, Kept>;
  #items = new Map<string, Kept>();
  #synced = false;
  /** The last watch ended before its time, so its server may be stopping. */
  #cutShort = false;

  constructor(api: Kubernetes, options: MirrorOptions<T, Kept>) {
    super();
    this.#api = api;
    this.#options = options;
  }

  get items(): ReadonlyMap<string, Kept> {
    return this.#items;
  }

  /** False before the first full list, and from any failure until the next. Absence means nothing while it is false. */
  get synced(): boolean {
    return this.#synced;
  }

  /** Never fails: it tries again with back-off until the signal aborts. */
  readonly run: Task = async (signal) => {
    let failures = 0;
    let lastComplaint = '';
    while (!signal.aborted) {
      try {
        let version = await this.#list(signal);
        while (!signal.aborted) {
          const started = monotonic();
          version = await this.#watch(version, signal);
          failures = 0;
          lastComplaint = '';
          // A server that is shutting down ends each watch at once.
          await sleep(Math.max(0, SECOND - (monotonic() - started)), signal);
        }
      } catch (error) {
        // Every failure leads to a fresh list: after a 410 the history is gone, and after a restore it is another.
        failures++;
        if (!signal.aborted && failures > QUIET_FAILURES && messageOf(error) !== lastComplaint) {
          lastComplaint = messageOf(error);
          log.warn(`watching ${this.#options.path}: ${lastComplaint}`);
        }
        if (this.#synced) {
          this.#synced = false;
          this.fire();
        }
        await sleep(backoffDelay(failures, { first: 100, most: 3 * SECOND }), signal).catch(() => {});
      }
    }
    this.#synced = false;
  };

  #keyOf(object: T): string {
    return this.#options.key?.(object) ?? object.metadata.name;
  }

  async #list(signal: AbortSignal): Promise<string> {
    const { path, labelSelector, fieldSelector, project } = this.#options;
    const items = new Map<string, Kept>();
    let version = '';
    for await (const page of this.#api.pages<T>(path, { labelSelector, fieldSelector, signal })) {
      version = page.metadata.resourceVersion;
      for (const object of page.items) {
        const kept = project(object);
        if (kept !== undefined) {
          items.set(this.#keyOf(object), kept);
        }
      }
    }
    this.#items = items;
    this.#synced = true;
    this.fire();
    return version;
  }

  /** Follows one watch to its end, and returns the version from which to go on. */
  async #watch(from: string, signal: AbortSignal): Promise<string> {
    const { path, labelSelector, fieldSelector, project, watchSeconds = 60 } = this.#options;
    const timeoutSeconds = Math.ceil(watchSeconds * (1 - Math.random() / 4));
    const selectors = { labelSelector, fieldSelector };
    const query = { ...selectors, watch: true, allowWatchBookmarks: true, resourceVersion: from, timeoutSeconds };
    // The server ends the watch on time, so silence beyond that is a dead connection.
    const idleTimeout = (timeoutSeconds + 5) * SECOND;
    const options = { query, idleTimeout, signal, freshConnection: this.#cutShort };
    const endsAt = monotonic() + timeoutSeconds * SECOND;
    let version = from;
    for await (const event of this.#api.events<WatchEvent<T>>(path, options)) {
      if (event.type === 'ERROR') {
        throw new ApiError(event.object.code ?? 500, event.object);
      }
      version = event.object.metadata.resourceVersion ?? version;
      if (event.type !== 'BOOKMARK') {
        this.#store(this.#keyOf(event.object), event.type === 'DELETED' ? undefined : project(event.object));
      }
    }
    this.#cutShort = monotonic() < endsAt - SECOND;
    return version;
  }

  #store(key: string, kept: Kept | undefined): void {
    if (isDeepStrictEqual(this.#items.get(key), kept)) {
      return;
    }
    if (kept === undefined) {
      this.#items.delete(key);
    } else {
      this.#items.set(key, kept);
    }
    this.fire();
  }
}
