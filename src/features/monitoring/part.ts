import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { OVERVIEW_PATH } from '../../runtime/observed.ts';
import { serveMetrics } from './metrics/server.ts';
import { overviewReader } from './overview.ts';

/** Metrics, and this node's share of the status page. Neither does any work until it is asked. */
export async function start(context: NodeContext): Promise<Part> {
  const overview = { method: 'GET', path: OVERVIEW_PATH, handle: overviewReader(context) } as const;
  return { tasks: [serveMetrics(context)], local: [overview], peer: [{ ...overview, allow: 'servers' }] };
}
