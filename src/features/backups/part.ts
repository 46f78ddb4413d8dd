import { settingsOn } from '../../model/config/backup.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { backupSchedule } from './schedule.ts';

export async function start(context: NodeContext): Promise<Part> {
  if (context.node.value.retired !== undefined) {
    return {};
  }
  const { cluster, config, ready, problems } = context;
  const { task, status } = backupSchedule({
    cluster: cluster.value,
    problems,
    settings: () => settingsOn(cluster.value, config.value.backup),
    etcdIsReady: () => ready.value.has('etcd'),
    on: [config, ready],
  });
  return { tasks: [task], status: () => ({ backup: status() }) };
}
