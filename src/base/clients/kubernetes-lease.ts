import { messageOf } from '../errors.ts';
import { log } from '../log.ts';
import { type Task, Watched } from '../tasks.ts';
import { monotonic, SECOND, sleep } from '../time.ts';
import { hasStatus, type Kubernetes } from './kubernetes.ts';
import type { Lease } from './kubernetes-types.ts';

export interface ElectionOptions {
  readonly namespace: string;
  readonly name: string;
  /** Unique among the candidates. A candidate that restarts takes its own lease back at once. */
  readonly identity: string;
  /** How long a silent leader keeps the lease. 15 seconds by default. */
  readonly duration?: number;
  /** Told when this candidate has made the lease again, after somebody deleted it. */
  readonly onRemade?: () => void;
}

/**
 * Leader election on a Lease. No two clocks are compared: a candidate takes over once it has itself seen the lease
 * unchanged for the whole duration, and a leader steps down when two thirds of that pass without a renewal.
 */
export class Election {
  readonly leading: Watched<boolean> = new Watched(false);
  readonly #api: Kubernetes;
  readonly #options: Required<ElectionOptions>;
  readonly #collection: string;
  #seen: { readonly lease: Lease; readonly since: number } | undefined;
  #justRenewed = false;

  constructor(api: Kubernetes, options: ElectionOptions) {
    this.#api = api;
    this.#options = { duration: 15 * SECOND, onRemade: () => {}, ...options };
    this.#collection = `/apis/coordination.k8s.io/v1/namespaces/${options.namespace}/leases`;
  }

  /** Never fails. A leader hands the lease back when the signal aborts. */
  readonly run: Task = async (signal) => {
    const { duration, name } = this.#options;
    let expiry: NodeJS.Timeout | undefined;
    let lastComplaint = '';
    while (!signal.aborted) {
      const started = monotonic();
      let pause = duration / 5;
      try {
        const held = await this.#contend(signal);
        const left = (duration * 2) / 3 - (monotonic() - started);
        clearTimeout(expiry);
        expiry = held ? setTimeout(() => this.leading.set(false), Math.max(0, left)) : undefined;
        this.leading.set(held && left > 0);
        lastComplaint = '';
      } catch (error) {
        pause = duration / 15;
        if (!signal.aborted && !hasStatus(error, 409) && messageOf(error) !== lastComplaint) {
          lastComplaint = messageOf(error);
          log.warn(`lease ${name}: ${lastComplaint}`);
        }
      }
      await sleep(pause, signal).catch(() => {});
    }
    clearTimeout(expiry);
    this.leading.set(false);
    await this.#release();
  };

  async #contend(signal: AbortSignal): Promise<boolean> {
    const { name, identity, duration } = this.#options;
    // A server that is shutting down asks for a wait of 5 s, most of a leader's margin. Another server may answer now.
    const call = { signal, timeout: duration / 4, waitWhenThrottled: false };
    const path = `${this.#collection}/${name}`;
    // A leader need not read first: the resourceVersion of its last write fails the next if anybody came between.
    const own = this.#justRenewed ? this.#seen?.lease : undefined;
    this.#justRenewed = false;
    const lease = own ?? (await this.#api.find<Lease>(path, call));
    if (lease && lease.metadata.resourceVersion !== this.#seen?.lease.metadata.resourceVersion) {
      this.#seen = { lease, since: monotonic() };
    }
    const holder = lease?.spec?.holderIdentity;
    const unchangedFor = monotonic() - (this.#seen?.since ?? 0);
    if (holder && holder !== identity && unchangedFor < (lease.spec?.leaseDurationSeconds ?? 0) * SECOND) {
      return false;
    }
    // The API insists on microseconds.
    const now = new Date().toISOString().replace('Z', '000Z');
    const takeover = { acquireTime: now, leaseTransitions: (lease?.spec?.leaseTransitions ?? -1) + 1 };
    const spec = {
      ...(holder === identity ? lease?.spec : takeover),
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(duration / SECOND),
      renewTime: now,
    };
    const written = lease
      ? await this.#api.replace<Lease>(path, { ...lease, spec }, call)
      : await this.#api.create<Lease>(this.#collection, { metadata: { name }, spec }, call);
    if (!lease && this.#seen) {
      this.#options.onRemade();
    }
    this.#seen = { lease: written, since: monotonic() };
    this.#justRenewed = true;
    return true;
  }

  async #release(): Promise<void> {
    this.#justRenewed = false;
    const { name, identity } = this.#options;
    const lease = this.#seen?.lease;
    if (lease?.spec?.holderIdentity === identity) {
      const released = { ...lease, spec: { ...lease.spec, holderIdentity: '' } };
      const hurried = { timeout: SECOND, waitWhenThrottled: false };
      // If this fails the lease runs out, which only takes longer.
      await this.#api.replace(`${this.#collection}/${name}`, released, hurried).catch(() => {});
    }
  }
}
