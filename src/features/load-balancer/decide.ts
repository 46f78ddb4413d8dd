import { compareText, someOf } from '../../base/text.ts';
import { allocateFromNodes, type Reserved } from './from-nodes.ts';
import { allocateFromPool, type Pool } from './from-pool.ts';
import { type Plan, UNUSED } from './plan.ts';
import type { Wish } from './services.ts';
import type { Outcome, Situation } from './situation.ts';

export interface Terms {
  readonly enabled: boolean;
  readonly pool: Pool;
  readonly reserved: Reserved;
  /** Says which other load balancer is installed. */
  readonly rival: string | undefined;
}

/** Which Services are holdfast's to serve, oldest first. Beside another load balancer it takes none away, and no more. */
export function chooseWishes(all: readonly Wish[], terms: Terms): { wishes: Wish[]; aside: string | undefined } {
  // A pool says that holdfast is meant to serve, whatever else has written to some Service.
  const foreign = terms.pool.addresses.length === 0 ? all.find(({ servedBy }) => servedBy) : undefined;
  const aside = terms.rival ?? (foreign && `${foreign.servedBy} has given the Service ${foreign.key} its address`);
  const wishes = all.filter((wish) => terms.enabled && !wish.servedBy && (!aside || wish.addresses.length > 0));
  return { wishes: wishes.sort((one, other) => compareText(one.created + one.key, other.created + other.key)), aside };
}

export function decide(
  terms: Terms,
  aside: string | undefined,
  situation: Situation,
): { plan: Plan; outcomes: Map<string, Outcome> } {
  const { enabled, pool, reserved } = terms;
  const hasPool = pool.addresses.length > 0;
  const { outcomes, ...given } = hasPool ? allocateFromPool(pool, situation) : allocateFromNodes(reserved, situation);
  const served = [...outcomes.values()].filter(({ addresses }) => addresses.length > 0).length;
  const source = hasPool ? `an address of ${someOf(pool.addresses)}` : "the nodes' own addresses";
  // One whose pods are scaled to none, or are still starting, is no trouble of the cluster's.
  const local = new Set(situation.wishes.filter((wish) => wish.local).map(({ key }) => key));
  const troubles = [...outcomes].filter(
    ([key, { warning, reason }]) => warning && !(reason === 'NoNode' && local.has(key)),
  );
  const told = troubles.map(([key, { message }]) => `${key} (${message})`);
  const warnings = told.length > 0 ? [`not every LoadBalancer Service is served in full: ${someOf(told)}`] : [];
  const plan: Plan = { ...UNUSED, ...given, warnings };
  if (!enabled) {
    Object.assign(plan, {
      state: 'off',
      summary: "loadBalancer.enabled is false, or a server's kube-proxy is in IPVS mode",
    });
  } else if (aside) {
    Object.assign(plan, { state: 'aside', summary: aside });
  } else if (outcomes.size > 0) {
    plan.summary = `${served} of ${outcomes.size} Services have ${source}`;
  } else if (hasPool) {
    plan.summary = `no LoadBalancer Service; one would get ${source}`;
  }
  return { plan, outcomes };
}
