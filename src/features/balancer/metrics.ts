import { counter, type Family, gauge, type Sample, SOURCE_TIMEOUT, sourceUp } from '../../base/prometheus.ts';
import { readBalancerState, type ServerState } from './state.ts';

export async function metrics(): Promise<Family[]> {
  return balancerFamilies((await readBalancerState({ timeout: SOURCE_TIMEOUT })).servers);
}

export function balancerFamilies(servers: readonly ServerState[]): Family[] {
  const each = (key: 'connections' | 'evicted'): Sample[] => servers.map((one) => [{ server: one.name }, one[key]]);
  const ready = servers.map(({ name, condition }): Sample => [{ server: name }, Number(condition === 'ready')]);
  return [
    sourceUp('balancer', true),
    gauge('balancer_server_ready', "Whether an API server is ready, as this node's balancer sees it.", ready),
    gauge('balancer_connections', 'Open connections to an API server.', each('connections')),
    counter('balancer_evicted_connections', 'Connections closed because their server failed.', each('evicted')),
  ];
}
