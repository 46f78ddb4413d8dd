import * as z from 'zod';
import { type Family, gauge, seconds } from '../../base/prometheus.ts';
import { parseDuration } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { BackupStatus } from './schedule.ts';

/** A worker and a retired server state none. */
const stated = z.object({ last: z.string().optional(), problem: z.string().optional() }).optional();

export async function metrics({ node, config, status }: NodeContext): Promise<Family[]> {
  const { keep, every } = config.value.backup;
  const takesBackups = node.value.role === 'server' && keep > 0;
  return backupFamilies(stated.parse(status().backup), takesBackups ? parseDuration(every) : undefined);
}

export function backupFamilies(backup: BackupStatus | undefined, interval: number | undefined): Family[] {
  return [
    gauge(
      'backup_last_success_timestamp_seconds',
      'When the last scheduled backup was taken.',
      backup?.last ? seconds(Date.parse(backup.last)) : undefined,
    ),
    gauge('backup_interval_seconds', 'How often this server is to take a backup.', interval && seconds(interval)),
    gauge('backup_failing', 'Whether the last scheduled backup failed.', backup && backup.problem !== undefined),
  ];
}
