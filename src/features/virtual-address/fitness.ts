// Whether a server may hold the API's address.
import { SECOND } from '../../base/time.ts';
import type { ServerState } from '../balancer/state.ts';
import type { Condition } from '../balancer/verdict.ts';

/** Every API server is unready while etcd elects a leader, and moving the address then would only break connections. */
const UNREADY_GRACE = 2 * SECOND;

/** `sinceReady` counts from the first probe that failed, and is infinite if none ever passed. */
export function servesApi(condition: Condition, sinceReady: number): boolean {
  return condition === 'ready' || (condition === 'unready' && sinceReady < UNREADY_GRACE);
}

/**
 * With no API ready anywhere the address still leads to a daemon, which can say why. That takes a majority in sight,
 * since a server that is cut off would keep the address from those that work. `others` is the balancer's view of the
 * other servers, and `live` is gossip's.
 */
export function isLastResort(
  others: readonly Pick<ServerState, 'name' | 'condition' | 'reason'>[],
  live: readonly string[],
): boolean {
  const down = others.filter(
    ({ name, condition, reason = '' }) =>
      live.includes(name) && (condition === 'unready' || condition === 'stopping' || reason.includes('ECONNREFUSED')),
  );
  return !others.some(({ condition }) => condition === 'ready') && 2 * (down.length + 1) > others.length + 1;
}
