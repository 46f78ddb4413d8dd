// After a restart, a controller manager or scheduler answers as ready for the 15 s in which its old Lease runs out.
// Nothing takes an evicted pod out of its Services meanwhile, so the pod gets requests after it has stopped.
import type { Kubernetes } from '../../../base/clients/kubernetes.ts';
import type { Condition, Lease, Node } from '../../../base/clients/kubernetes-types.ts';
import { waitFor } from '../../../base/retry.ts';
import { MINUTE, monotonic, SECOND } from '../../../base/time.ts';
import { HOST_NAME_ANNOTATION, NODES, ROLE_LABELS } from '../../../runtime/nodes.ts';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases';
/** The API server answers this by asking the controller manager on its own host. */
const HEALTH = '/api/v1/componentstatuses/controller-manager';
/** A leader renews every two seconds, and takes about two renewals to start its controllers. */
const TWO_RENEWALS = 4 * SECOND;
/** A change since a look this old may be the last act of a leader that is gone. */
const STALE_LOOK = 10 * SECOND;

type Api = Pick<Kubernetes, 'find'>;

type Leadership =
  | { readonly state: 'no-election' | 'unproven' }
  | { readonly state: 'leading'; readonly holder: string; readonly isStarting: boolean };

/** Only a renewal that is seen to happen counts. A recent date may be that of a leader that died just after. */
class LeaderWatch {
  readonly #api: Api;
  readonly #path: string;
  readonly #clock: () => number;
  #last: { readonly renewTime: string; readonly lookedAt: number } | undefined;
  #sawRenewalAt = Number.NEGATIVE_INFINITY;

  constructor(api: Api, program: string, clock: () => number = monotonic) {
    this.#api = api;
    this.#path = `${LEASES}/${program}`;
    this.#clock = clock;
  }

  async look(signal?: AbortSignal): Promise<Leadership> {
    const lease = await this.#api.find<Lease>(this.#path, { signal });
    const { holderIdentity: holder, acquireTime = '', renewTime } = lease?.spec ?? {};
    if (!renewTime) {
      return { state: 'no-election' };
    }
    const now = this.#clock();
    if (this.#last && this.#last.renewTime !== renewTime && now - this.#last.lookedAt < STALE_LOOK) {
      this.#sawRenewalAt = now;
    }
    this.#last = { renewTime, lookedAt: now };
    // A leader that steps down writes the Lease once more, with no holder.
    if (!holder || now - this.#sawRenewalAt >= TWO_RENEWALS) {
      return { state: 'unproven' };
    }
    return { state: 'leading', holder, isStarting: Date.parse(renewTime) - Date.parse(acquireTime) < TWO_RENEWALS };
  }
}

/** Tells a drain whether Services would follow its evictions. Make one for each drain. */
export class ControllerManagerWatch {
  readonly #api: Api;
  readonly #leader: LeaderWatch;
  /** By node. Undefined for a worker. */
  readonly #hostNames = new Map<string, string | undefined>();

  constructor(api: Api, clock?: () => number) {
    this.#api = api;
    this.#leader = new LeaderWatch(api, 'kube-controller-manager', clock);
  }

  /** Why no pod should be evicted just now, if there is a reason. `leaving` are the nodes about to go down. */
  async whyNotNow(leaving: readonly string[], signal?: AbortSignal): Promise<string | undefined> {
    const found = await this.#leader.look(signal);
    const hosts = await this.#serversAmong(leaving, signal);
    const isAtWork =
      found.state === 'leading'
        ? !found.isStarting && !hosts.some((host) => found.holder.toLowerCase().startsWith(`${host}_`))
        : found.state === 'no-election' && hosts.length === 0 && (await this.#answers(signal));
    return isAtWork ? undefined : 'a controller manager to be at work, so that Services follow the evictions';
  }

  /** Gives their host names. A server of release 0.1 does not say its own, which is most often the node's name. */
  async #serversAmong(nodes: readonly string[], signal: AbortSignal | undefined): Promise<string[]> {
    for (const name of nodes.filter((each) => !this.#hostNames.has(each))) {
      const { labels = {}, annotations } = (await this.#api.find<Node>(`${NODES}/${name}`, { signal }))?.metadata ?? {};
      const host = annotations?.[HOST_NAME_ANNOTATION] ?? name;
      this.#hostNames.set(name, ROLE_LABELS.server in labels ? host.toLowerCase() : undefined);
    }
    return nodes.flatMap((name) => this.#hostNames.get(name) ?? []);
  }

  /** A lone server's holds no Lease, and works from the moment that it runs. */
  async #answers(signal: AbortSignal | undefined): Promise<boolean> {
    const health = await this.#api.find<{ conditions?: Condition[] }>(HEALTH, { signal });
    return health?.conditions?.every(({ status }) => status === 'True') ?? true;
  }
}

/** Waits until some controller manager and some scheduler lead. */
export async function awaitControllers(api: Api, signal: AbortSignal): Promise<void> {
  const awaitLeader = (program: string): Promise<unknown> => {
    const leader = new LeaderWatch(api, program);
    const patience = { what: `a ${program} to lead`, timeout: 2 * MINUTE, interval: 250, signal, tolerate: () => true };
    return waitFor(patience, async () => (await leader.look(signal)).state !== 'unproven');
  };
  await Promise.all(['kube-controller-manager', 'kube-scheduler'].map(awaitLeader));
}
