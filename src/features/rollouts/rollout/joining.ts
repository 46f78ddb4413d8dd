import { type Kubernetes, unlessMissing } from '../../../base/clients/kubernetes.ts';
import { collections, SERVER_POOL, WORKER_POOL } from '../../../model/resources.ts';
import type { ConfigSource } from '../../../runtime/config/load.ts';
import type { ClusterRecord, Role } from '../../../runtime/state.ts';
import { sourcesOf, withoutOutgrownRange } from '../config/settings.ts';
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
  const [servers, workers] = [SERVER_POOL, WORKER_POOL].map(
    (name) => pools.find(({ metadata }) => metadata.name === name)?.status,
  );
  // A pool with no nodes reaches any config at once, so that proves nothing until the servers have theirs.
  const isUnproven = !workers?.machineCount && servers?.target !== servers?.history?.[0];
  const name = role === 'server' ? servers?.history?.[0] : workers?.history?.[Number(isUnproven)];
  return withoutOutgrownRange(cluster, sourcesOf((await fetchRendered(api, name))?.host.settings));
}
