import { randomBytes } from 'node:crypto';
import type { PodName } from '../../../base/clients/cri.ts';
import { hasStatus, type Kubernetes } from '../../../base/clients/kubernetes.ts';
import type { Node } from '../../../base/clients/kubernetes-types.ts';
import { log } from '../../../base/log.ts';
import { loop, type Task, Trigger, type Watched } from '../../../base/tasks.ts';
import { MINUTE } from '../../../base/time.ts';
import type { LostContainer } from '../status.ts';

const CONDITION = 'ContainerRuntimeStuck';
const QUEUE_LIMIT = 50;

/** Tells the cluster of lost exits, by Events on the pods and a condition on the Node. It outwaits an API outage. */
export class Reporter {
  readonly #api: Kubernetes;
  readonly #nodeName: string;
  readonly #queued = new Trigger();
  readonly #events: { readonly metadata: { readonly namespace: string; readonly name: string } }[] = [];

  constructor(api: Kubernetes, nodeName: string) {
    this.#api = api;
    this.#nodeName = nodeName;
  }

  announce(pod: PodName, type: 'Normal' | 'Warning', reason: string, message: string): void {
    const time = new Date().toISOString();
    const event = {
      metadata: { namespace: pod.namespace, name: `holdfast.${randomBytes(8).toString('hex')}` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', ...pod },
      source: { component: 'holdfast', host: this.#nodeName },
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
      type,
      reason,
      message,
    };
    if (this.#events.length < QUEUE_LIMIT) {
      this.#events.push(event);
      this.#queued.fire();
    }
  }

  task(lost: Watched<readonly LostContainer[]>, canReport: Watched<boolean>): Task {
    const options = { name: 'runtime report', interval: 10 * MINUTE, on: [lost, this.#queued, canReport] };
    return loop(options, async (signal) => {
      if (canReport.value) {
        await this.#setCondition(lost.value, signal);
        await this.#sendEvents(signal);
      }
    });
  }

  async #setCondition(lost: readonly LostContainer[], signal: AbortSignal): Promise<void> {
    const path = `/api/v1/nodes/${this.#nodeName}`;
    const [first] = lost;
    const others = lost.length > 1 ? ` (and ${lost.length - 1} more)` : '';
    const wanted = first
      ? { status: 'True', reason: 'ContainerExitLost', message: first.description + others }
      : { status: 'False', reason: 'ContainersAccountedFor', message: 'every running container has its process' };
    const node = await this.#api.get<Node>(path, { signal });
    const current = node.status?.conditions?.find(({ type }) => type === CONDITION);
    if (current?.status !== wanted.status || current.message !== wanted.message) {
      const now = new Date().toISOString();
      const lastTransitionTime = current?.status === wanted.status ? current.lastTransitionTime : now;
      const conditions = [{ type: CONDITION, ...wanted, lastHeartbeatTime: now, lastTransitionTime }];
      await this.#api.patch(`${path}/status`, { status: { conditions } }, { type: 'strategic', signal });
    }
  }

  async #sendEvents(signal: AbortSignal): Promise<void> {
    for (let event = this.#events[0]; event; event = this.#events[0]) {
      try {
        await this.#api.create(`/api/v1/namespaces/${event.metadata.namespace}/events`, event, { signal });
      } catch (error) {
        // The namespace is going or gone, or an earlier attempt did arrive.
        if (!hasStatus(error, 403, 404, 409, 422)) {
          throw error;
        }
        log.warn(`an Event was not taken: ${error.message}`);
      }
      this.#events.shift();
    }
  }
}
