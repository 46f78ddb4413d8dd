// What the leader's pure decisions go by, and the rules that both kinds of address share.
import type { Plan } from './plan.ts';
import type { Report } from './routes.ts';
import type { Wish } from './services.ts';

export interface Host {
  readonly name: string;
  readonly address: string;
  readonly ready: boolean;
  readonly cordoned: boolean;
  /** It has the label node.kubernetes.io/exclude-from-external-load-balancers. */
  readonly excluded: boolean;
  /** Undefined until the node has reported to this leader. */
  readonly report: Report | undefined;
  /** The pod that has each hostPort. */
  readonly hostPorts: ReadonlyMap<string, string>;
}

export interface Situation {
  /** Oldest first. */
  readonly wishes: readonly Wish[];
  readonly hosts: readonly Host[];
  /** By Service, the nodes that have a ready endpoint. */
  readonly endpoints: ReadonlyMap<string, ReadonlySet<string>>;
  readonly before: Plan;
}

export interface Outcome {
  readonly addresses: readonly string[];
  /** A fixed word, for the Service's condition and Event. */
  readonly reason: string;
  readonly message: string;
  /** The Service has less than it asked for. */
  readonly warning: boolean;
}

export function refusal(reason: string, message: string): Outcome {
  return { addresses: [], reason, message, warning: true };
}

/** Those that may serve a Service. A cordoned or unready node does only if there is no better, since it still may work. */
export function servingHosts(wish: Wish, hosts: readonly Host[], { endpoints }: Situation): Host[] {
  const able = hosts.filter(({ name, excluded }) => !excluded && (!wish.local || endpoints.get(wish.key)?.has(name)));
  const ready = able.filter((host) => host.ready);
  return [ready.filter(({ cordoned }) => !cordoned), ready].find((tier) => tier.length > 0) ?? able;
}

export function whyNoHost({ local }: Wish): string {
  const excluded = 'excluded from load balancers';
  return local
    ? `externalTrafficPolicy is Local, and every node lacks a ready endpoint or is ${excluded}`
    : `every node is ${excluded}`;
}
