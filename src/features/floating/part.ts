import { isDeepStrictEqual } from 'node:util';
import { Watched } from '../../base/tasks.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { until } from '../../runtime/when.ts';
import type { Claim, Standing } from './claim.ts';
import type { Holder } from './holder.ts';

/** Has each address held by exactly one of its fit candidates. It needs neither the API nor etcd. */
export interface FloatingService {
  /**
   * Replaces the claims of one owner. Every candidate must be given the same. An owner that offers them again as its part
   * starts keeps its addresses through a restart of the daemon.
   */
  offer(owner: string, claims: readonly Claim[]): void;
  /** Undefined unless this node is a fit candidate. */
  standing(address: string): Standing | undefined;
}

export async function start(context: NodeContext): Promise<Part<FloatingService>> {
  const offers = new Map<string, readonly Claim[]>();
  const own = new Watched<readonly Claim[]>([]);
  let holder: Holder | undefined;
  const gather = (): void => {
    const { name, retired } = context.node.value;
    // A drill has production's addresses in its records, and may be on production's link.
    const isBarred = retired !== undefined || context.cluster.value.drillOf !== undefined;
    // Two owners may claim one address for a moment, as when it is taken out of a pool.
    const distinct = new Map([...offers.values()].flat().map((each) => [each.address, each]));
    const claims = [...distinct.values()].filter((each) => !isBarred && each.fit && each.candidates.includes(name));
    if (!isDeepStrictEqual(claims, own.value)) {
      own.set(claims);
    }
  };
  context.node.subscribe(gather);
  return {
    service: {
      offer(owner, claims) {
        offers.set(owner, claims);
        gather();
      },
      standing: (address) =>
        own.value.some((each) => each.address === address)
          ? (holder?.standing(address) ?? { is: 'moving' })
          : undefined,
    },
    tasks: [
      async (signal) => {
        await until([own], () => own.value.length > 0, signal);
        holder = new (await import('./holder.ts')).Holder(context, own);
        await holder.run(signal);
      },
    ],
  };
}
