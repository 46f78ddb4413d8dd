// An aggregated API that does not answer keeps namespaces from being deleted, and makes clients print errors. So it is
// registered with just the servers that answer, and not at all when none does. Every server sees to that, since the
// leading one may be the one lost.
import { request } from '../../base/clients/http.ts';
import { hasStatus } from '../../base/clients/kubernetes.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { messageOf } from '../../base/errors.ts';
import { backoffDelay, retry } from '../../base/retry.ts';
import { loop, type Task, Trigger } from '../../base/tasks.ts';
import { MINUTE, SECOND, withDeadline } from '../../base/time.ts';
import type { AddOnState } from '../../model/add-on.ts';
import { METRICS_HOST } from '../../model/names.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Member } from '../../runtime/members.ts';
import { ownServerApi } from '../../runtime/own-api.ts';
import { readCredentials } from '../../runtime/pki/files.ts';
import { daemonUrl } from '../../runtime/routes/call-peer.ts';
import { readStanding } from '../state-files/settle.ts';
import { API_SERVICES, type ApiService, ENDPOINTS, type Endpoints, GROUP, isOwn, isUnavailable } from './objects.ts';
import { applySupport, findApiServices, findOther, publish, removeApiServices, removeSupport } from './publish.ts';

const DISCOVERY = `/apis/${GROUP}/v1beta1`;

export class Registration {
  readonly #context: NodeContext;
  readonly #api = ownServerApi();
  readonly #asked = new Trigger();
  readonly #apiServices = new Mirror<ApiService, object>(this.#api, {
    path: API_SERVICES,
    watchSeconds: 300,
    project: (each) => (each.spec.group === GROUP ? { spec: each.spec, isDown: isUnavailable(each) } : undefined),
  });
  /** Until it is over, this server's upgrade may still be undone by a guard that lets the daemon clear nothing up. */
  #isOnTrial = true;
  #other: string | undefined;
  #serving: readonly string[] = [];
  #ownTrouble: string | undefined;
  #isCleared = false;
  #unsettledPasses = 0;

  constructor(context: NodeContext) {
    this.#context = context;
  }

  readonly watch: Task = this.#apiServices.run;

  readonly run: Task = (signal) => {
    const { config, node, members, liveServers, serials } = this.#context;
    const servers = new Trigger();
    let known = '';
    // Workers come and go too, and change nothing here.
    const unsubscribe = members.subscribe(() => {
      const before = known;
      known = JSON.stringify(members.servers);
      if (known !== before) {
        servers.fire();
      }
    });
    const on = [config, node, servers, liveServers, serials, this.#apiServices, this.#asked];
    // Another server, or the aggregator, came between a read and a write.
    const again = (error: unknown): number | Promise<never> => (hasStatus(error, 409) ? 200 : Promise.reject(error));
    const keep = loop({ name: 'pod metrics', interval: MINUTE, on }, (stop) => this.#pass(stop).catch(again));
    return keep(signal).finally(unsubscribe);
  };

  async isWilling(): Promise<boolean> {
    if (this.#isOnTrial) {
      const { updating, settled } = await readStanding();
      this.#isOnTrial &&= updating && !settled;
    }
    return this.#context.config.value.podMetrics.enabled && !this.#isOnTrial;
  }

  describe(): AddOnState {
    const id = 'pod-metrics';
    if (!this.#context.config.value.podMetrics.enabled) {
      return { id, state: 'off', summary: 'podMetrics.enabled is false' };
    }
    if (this.#other) {
      return { id, state: 'aside', summary: `${GROUP} is left to ${this.#other}` };
    }
    const idle = this.#isOnTrial ? 'waits for this server to finish starting or upgrading' : 'is served by no server';
    const summary = this.#serving.length > 0 ? `is served by ${this.#serving.join(', ')}` : idle;
    return { id, state: 'on', summary: `${GROUP} ${summary}` };
  }

  /** Asks as a client would, by way of this server's aggregator. */
  async check(): Promise<string[]> {
    this.#asked.fire();
    const ask = async (): Promise<string[]> => {
      if ((await this.isWilling()) && !this.#other) {
        await this.#api.get(DISCOVERY, { timeout: 2 * SECOND, waitWhenThrottled: false });
      }
      return [];
    };
    return retry({ timeout: 1.5 * SECOND }, ask).catch((error: unknown) => [
      `${GROUP} does not answer: ${this.#ownTrouble ?? messageOf(error)}`,
    ]);
  }

  /** Takes this server out, within a second. */
  withdraw(): Promise<void> {
    const api = this.#api;
    return withDeadline({ what: `leaving ${GROUP}`, timeout: SECOND }, async (signal) => {
      const [found, endpoints] = await Promise.all([
        findApiServices(api, signal),
        api.find<Endpoints>(ENDPOINTS, { signal }),
      ]);
      const listed = (endpoints?.subsets ?? []).flatMap(({ addresses = [] }) => addresses.map(({ ip }) => ip));
      const rest = listed.filter((address) => address !== this.#context.node.value.address);
      await (rest.length > 0 ? applySupport(api, rest, signal) : removeApiServices(api, found, signal));
    });
  }

  async #pass(signal: AbortSignal): Promise<number | undefined> {
    const api = this.#api;
    const found = await findApiServices(api, signal);
    this.#other = await findOther(api, found, signal);
    const serving = this.#other ? [] : await this.#findServing(signal);
    signal.throwIfAborted();
    if (serving.length > 0) {
      this.#isCleared = false;
      await publish(
        api,
        found,
        serving.map(({ address }) => address),
        signal,
      );
    } else if (!this.#isCleared || found.some(isOwn)) {
      await removeApiServices(api, found, signal);
      await removeSupport(api, signal);
      this.#isCleared = true;
    }
    this.#serving = serving.map(({ name }) => name);
    const isSettled = this.#isSettled(found);
    this.#unsettledPasses = isSettled ? 0 : this.#unsettledPasses + 1;
    const most = this.#other ? MINUTE : 10 * SECOND;
    return isSettled ? undefined : backoffDelay(this.#unsettledPasses, { first: 250, most });
  }

  /** Otherwise something is about to change that nothing will tell of. */
  #isSettled(found: readonly ApiService[]): boolean {
    const { config, liveServers } = this.#context;
    if (this.#other) {
      // A metrics-server without its APIService is on its way in or out.
      return !found.every(isOwn);
    }
    const allServe = liveServers.value.every((name) => this.#serving.includes(name));
    return !config.value.podMetrics.enabled || (allServe && !found.some(isUnavailable));
  }

  async #findServing(signal: AbortSignal): Promise<Member[]> {
    const { members, node } = this.#context;
    const { servers } = members;
    const troubles = await Promise.all(
      servers.map(({ name, address }) =>
        // On a busy host, a little patience keeps the only server from striking itself off.
        probe(address, name === node.value.name ? 10 * SECOND : 2 * SECOND, signal).catch(messageOf),
      ),
    );
    this.#ownTrouble = troubles[servers.findIndex(({ name }) => name === node.value.name)];
    return servers.filter((_, index) => troubles[index] === undefined);
  }
}

/** Calls a daemon just as the aggregator does. Gives what was wrong with its answer. */
async function probe(address: string, timeout: number, signal: AbortSignal): Promise<string | undefined> {
  const tls = { ...(await readCredentials('front-proxy-client')), servername: METRICS_HOST };
  const { status } = await request({ url: daemonUrl(address, DISCOVERY), tls, timeout, signal });
  return status === 200 ? undefined : `the daemon at ${address} answered ${status}`;
}
