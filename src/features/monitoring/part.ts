import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { overviewHandler } from './overview.ts';
import { serveMetrics } from './scrape-server.ts';

/** Metrics, and this node's share of the status page. Neither does any work until it is asked. */
export async function start(context: NodeContext): Promise<Part> {
  return { tasks: [serveMetrics(context)], handlers: [overviewHandler(context)] };
}
