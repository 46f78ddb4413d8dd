import type { NodeContext } from '../../runtime/context.ts';
import type { Part } from '../../runtime/feature.ts';
import { backupSchedule } from './schedule.ts';

export async function start(context: NodeContext): Promise<Part> {
  return context.node.value.retired === undefined ? backupSchedule(context) : {};
}
