import { counter, type Family, gauge, seconds } from '../../base/prometheus.ts';
import type { NodeContext } from '../../runtime/context.ts';

/** Those of the node and its daemon, which belong to no one feature. */
export async function metrics(context: Pick<NodeContext, 'status'>): Promise<Family[]> {
  const status = context.status();
  const { name, role, version, versions } = status;
  const { user, system } = process.cpuUsage();
  return [
    gauge('node_info', 'The node and its versions.', [
      [{ node: name, role, version, kubernetes: versions.kubernetes ?? '' }, 1],
    ]),
    gauge('leading', 'Whether this server holds the Lease for cluster-wide acts.', status.leading),
    gauge('config_valid', 'Whether the config file could be taken as it is.', status.configProblem === undefined),
    gauge(
      'problem',
      'A standing problem, which "holdfast status" explains.',
      status.problems.map(({ id, severity }) => [{ id, severity }, 1]),
    ),
    gauge('process_resident_memory_bytes', "The daemon's resident memory.", process.memoryUsage.rss()),
    counter('process_cpu_seconds', "The daemon's CPU time.", (user + system) / 1e6),
    gauge('process_start_time_seconds', 'When the daemon started.', seconds(performance.timeOrigin)),
  ];
}
