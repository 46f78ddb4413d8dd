import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { backupSchedule } from './schedule.ts';

export async function start(context: NodeContext): Promise<Part> {
  if (context.node.value.retired !== undefined) {
    return {};
  }
  const { task, status } = backupSchedule(context);
  return { tasks: [task], status: () => ({ backup: status() }) };
}
