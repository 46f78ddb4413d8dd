import type { EtcdStatus } from '../../base/clients/etcd.ts';
import { type Family, gauge, type Sample, SOURCE_TIMEOUT, sourceUp } from '../../base/prometheus.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { localEtcd } from './report.ts';
import { quotaOf } from './space.ts';

export async function metrics({ node, config }: NodeContext): Promise<Family[]> {
  if (node.value.role !== 'server') {
    return [];
  }
  return etcdFamilies(await (await localEtcd(SOURCE_TIMEOUT)).status(), quotaOf(config.value));
}

export function etcdFamilies(etcd: Pick<EtcdStatus, 'dbSize' | 'dbSizeInUse' | 'errors'>, quota: number): Family[] {
  const raised = (alarm: string): Sample => [{ alarm }, Number(etcd.errors.some((error) => error.includes(alarm)))];
  return [
    sourceUp('etcd', true),
    gauge('etcd_size_bytes', "The size of etcd's database, which counts against the quota.", etcd.dbSize),
    gauge('etcd_in_use_bytes', 'What would be left of it after defragmenting.', etcd.dbSizeInUse),
    gauge('etcd_quota_bytes', 'The size at which etcd stops taking writes.', quota),
    gauge('etcd_alarm', 'Whether etcd has this alarm.', ['NOSPACE', 'CORRUPT'].map(raised)),
  ];
}
