// A server's half: it watches the API, and tells each node what that node needs.
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { fullName, type KubernetesObject, type Labels, LIVE_PODS } from '../../base/clients/kubernetes-types.ts';
import { Mirror } from '../../base/clients/kubernetes-watch.ts';
import { loop, serializer, type Task, Trigger, Watched } from '../../base/tasks.ts';
import { MINUTE, monotonic, SECOND, sleep, Timeout, withDeadline } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { Unavailable } from '../../runtime/routes/call.ts';
import { isAgreed } from '../../runtime/switches.ts';
import { until, whileTrue } from '../../runtime/when.ts';
import type { Report } from './addresses.ts';
import { POLICIES, podFactsIn, policyIn } from './objects.ts';
import { emptyView, type View } from './view.ts';

export interface Answer {
  readonly digest: string;
  /** Left out if it is the one that the caller knows. */
  readonly view?: View | undefined;
}

type Describe = (node: string) => View;

/** Less than the route's time limit. */
const HOLD = 50 * SECOND;
const SYNC_LIMIT = 2 * SECOND;
/** Nodes repeat theirs every minute. */
const REPORT_LIFE = 3 * MINUTE;
/** A burst of changes, as from a roll-out, is taken this often. */
const PACE = 100;

const describeOff: Describe = () => emptyView(false);
const describeIdle: Describe = () => emptyView(true);

export class Directory {
  /** They need the API. */
  readonly watches: readonly Task[];
  readonly run: Task;
  /** Undefined while any watch is out of step: half a view would open or close the wrong pods. */
  readonly #describe = new Watched<Describe | undefined>(undefined);
  readonly #reports = new Map<string, { readonly report: Report; readonly at: number }>();
  readonly #reported = new Trigger();
  readonly #inTurn = serializer();

  constructor({ api, config, agreed, members }: Pick<NodeContext, 'api' | 'config' | 'agreed' | 'members'>) {
    const policies = new Mirror(api, { path: POLICIES, key: fullName, project: policyIn });
    const pods = new Mirror(api, { ...LIVE_PODS, key: fullName, project: podFactsIn });
    const labelsIn = ({ metadata }: KubernetesObject): Labels => metadata.labels ?? {};
    const namespaces = new Mirror(api, { path: '/api/v1/namespaces', project: labelsIn });
    const isOff = (): boolean | undefined => isAgreed({ config, agreed }, 'networkPolicy.enabled: false');
    const isEnabled = (): boolean => isOff() === false;
    this.watches = [
      whileTrue([config, agreed], isEnabled, policies.run),
      whileTrue([config, agreed, policies], () => isEnabled() && policies.items.size > 0, pods.run, namespaces.run),
    ];
    const on = [config, agreed, members, policies, pods, namespaces, this.#reported];
    this.run = loop({ name: 'network policies', interval: MINUTE, on }, async (signal) => {
      if (!isEnabled()) {
        this.#describe.set(isOff() ? describeOff : undefined);
      } else if (policies.synced && policies.items.size === 0) {
        this.#describe.set(describeIdle);
      } else {
        const { resolve } = policies.synced ? await import('./resolve.ts') : {};
        if (!resolve || ![policies, pods, namespaces].every(({ synced }) => synced)) {
          this.#describe.set(undefined);
          return;
        }
        const cluster = {
          policies: [...policies.items.values()],
          pods: [...pods.items.values()],
          namespaces: new Map(namespaces.items),
          hosts: members.list.flatMap(({ name, address, podRange }) => (podRange ? [{ name, address, podRange }] : [])),
          reports: this.#freshReports(),
        };
        this.#describe.set(resolve(cluster));
        await sleep(PACE, signal);
      }
    });
  }

  take(node: string, report: Report): void {
    const before = this.#reports.get(node)?.report;
    this.#reports.set(node, { report, at: monotonic() });
    if (!isDeepStrictEqual(before, report)) {
      this.#reported.fire();
    }
  }

  /** Answers once the node's view is another than the known one, or after a time. */
  async answer(node: string, known: string | undefined, signal: AbortSignal): Promise<Answer> {
    const end = monotonic() + HOLD;
    for (;;) {
      if (!(await this.#changeFrom(undefined, SYNC_LIMIT, signal))) {
        throw new Unavailable('this server cannot read the policies from the API');
      }
      const { describe, view } = await this.#inTurn(async () => {
        // With many nodes waiting, the daemon's other work gets its turn between two of them.
        await setImmediate();
        const describe = this.#describe.value;
        return { describe, view: describe?.(node) };
      });
      if (!view) {
        continue;
      }
      const digest = createHash('sha256').update(JSON.stringify(view)).digest('base64url');
      if (digest !== known) {
        return { digest, view };
      }
      if (monotonic() > end - SYNC_LIMIT || !(await this.#changeFrom(describe, end - monotonic(), signal))) {
        return { digest };
      }
    }
  }

  async #changeFrom(before: Describe | undefined, timeout: number, signal: AbortSignal): Promise<boolean> {
    const hasChanged = (): boolean => this.#describe.value !== before;
    try {
      await withDeadline({ what: 'a change', timeout, signal }, (limited) =>
        until([this.#describe], hasChanged, limited),
      );
      return true;
    } catch (error) {
      if (error instanceof Timeout) {
        return false;
      }
      throw error;
    }
  }

  #freshReports(): Map<string, Report> {
    for (const [node, { at }] of this.#reports) {
      if (monotonic() - at > REPORT_LIFE) {
        this.#reports.delete(node);
      }
    }
    return new Map([...this.#reports].map(([node, { report }]) => [node, report]));
  }
}
