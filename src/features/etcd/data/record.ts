import * as z from 'zod';
import { paths } from '../../../model/paths.ts';
import type { NodeState } from '../../../runtime/state.ts';
import { type Stored, storedFile } from '../../../runtime/stored.ts';

const id = z.string().regex(/^\d{1,20}$/);

const recordSchema = z.object({
  /** The record is void in any other cluster, and after a restore or a recovery. */
  cluster: z.string(),
  epoch: z.int(),
  memberId: id,
  clusterId: id,
  /** A raft index that this member has had on its disk. */
  reached: z.int().min(0),
  /** The inode is the database's, so that the verdict does not outlive the data that it was about. */
  diverged: z.object({ evidence: z.string(), inode: z.string() }).optional(),
});

/** What this server knows of its etcd's data. It is kept outside that data's folder, which may be a disk of its own. */
export type MemberRecord = z.output<typeof recordSchema>;

export const memberRecordFile: Stored<MemberRecord> = storedFile(`${paths.state}/etcd-member.json`, recordSchema);

/** A record that is lost or damaged is made again from the running etcd. */
export async function readMemberRecord({ cluster }: NodeState): Promise<MemberRecord | undefined> {
  const record = await memberRecordFile.read().catch(() => undefined);
  return record?.cluster === cluster.id && record.epoch === cluster.epoch ? record : undefined;
}

/** Only a learner, and the founder of a cluster that has yet to store anything, may start with no data. */
export function mustHaveData({ node, cluster }: NodeState, record: MemberRecord | undefined): boolean {
  if (!node.etcd || node.etcd.learner) {
    return false;
  }
  return node.registered || node.etcd.state === 'existing' || cluster.epoch > 1 || record !== undefined;
}
