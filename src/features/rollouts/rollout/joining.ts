import { type Kubernetes, unlessMissing } from '../../../base/clients/kubernetes.ts';
import { collections, SERVER_POOL, WORKER_POOL } from '../../../model/resources.ts';
import { WHOLE_CLUSTER, withoutServerSettings } from '../../../runtime/config/cluster-spec.ts';
import type { ConfigSource } from '../../../runtime/config/load.ts';
import type { ClusterRecord, Role } from '../../../runtime/state.ts';
import { sourcesOf, withoutOutgrownRange } from '../config/settings.ts';
import type { Layer } from '../resources/cluster-config.ts';
import type { Pool } from '../resources/pool.ts';
import { fetchRendered } from './renderings.ts';

/**
 * The settings that a new node starts with. It has nothing to go back to, so they are the last that other nodes have
 * run. Any later ones reach it in its turn.
 */
export async function settingsToJoinWith(
  { api, cluster }: { readonly api: Kubernetes; readonly cluster: ClusterRecord },
  role: Role,
): Promise<ConfigSource[]> {
  const pools = (await unlessMissing(api.list<Pool>(collections.pools))) ?? [];
  const statusOf = (pool: string): Pool['status'] => pools.find(({ metadata }) => metadata.name === pool)?.status;
  const lastOf = async (pool: string): Promise<Layer[]> =>
    (await fetchRendered(api, statusOf(pool)?.history?.[0]))?.host.settings ?? [];
  let layers = await lastOf(role === 'server' ? SERVER_POOL : WORKER_POOL);
  // A pool with no nodes reaches any config at once, which proves nothing. So the servers' word counts.
  if (role === 'worker' && !statusOf(WORKER_POOL)?.machineCount) {
    const isShared = ({ name }: Layer): boolean => name === WHOLE_CLUSTER;
    const shared = (await lastOf(SERVER_POOL))
      .filter(isShared)
      .map(({ name, spec }) => ({ name, spec: withoutServerSettings(spec) }));
    layers = [...shared, ...layers.filter((layer) => !isShared(layer))].filter(
      ({ spec }) => Object.keys(spec).length > 0,
    );
  }
  return withoutOutgrownRange(cluster, sourcesOf(layers));
}
