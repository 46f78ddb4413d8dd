import * as z from 'zod';
import { Failure } from '../host/errors.ts';
import { paths } from '../host/paths.ts';
import { type Stored, storedFile } from '../host/stored.ts';
import { versionsSchema } from './components.ts';
import * as value from './values.ts';

export const roleSchema = z.enum(['server', 'worker']);
export type Role = z.output<typeof roleSchema>;

/** A later release's fields pass through, so that this one does not strip them when it writes the record back. */
function openObject<Fields extends z.ZodRawShape>(fields: Fields): z.ZodObject<Fields> {
  return z.looseObject(fields) as z.ZodObject<Fields>;
}

export const clusterSchema = openObject({
  /** Random, so that two clusters of one name never mix. */
  id: z.string().regex(/^[0-9a-f]{16}$/),
  clusterName: value.dnsLabel,
  podRange: value.range(8, 24),
  serviceRange: value.range(12, 27),
  dnsDomain: value.domain,
  network: z.enum(['builtin', 'none']),
  /** Rises with each restore or quorum recovery. */
  epoch: z.int().min(1),
  /** In base64. The first encrypts; all decrypt. */
  gossipKeys: z.array(z.base64()).min(1),
  /** Rises with each change of the gossip keys. */
  gossipVersion: z.int().min(0).optional(),
  /** Set in a copy that `restore --isolated` made: the id of the cluster that it is a copy of. */
  drillOf: z.string().optional(),
});

export type ClusterRecord = z.output<typeof clusterSchema>;

const nodeSchema = openObject({
  name: value.nodeName,
  role: roleSchema,
  address: value.address,
  /** Rises each time the address changes, so that the newest claim wins. */
  generation: z.int(),
  /** Of each component in the store that this node runs. */
  versions: versionsSchema,
  /** Where the cluster was found at join. */
  seeds: z.array(z.string()),
  /** Whether the Node exists, with its labels, taints and pod range. The kubelet waits for that. */
  registered: z.boolean(),
  /** Why this node must run no program any more, as when its cluster was restored without it. */
  retired: z.string().optional(),
  /** Absent on a worker, and on a server that is not yet an etcd member. */
  etcd: openObject({
    /** These two say how etcd first starts. It ignores them once it has data. */
    state: z.enum(['new', 'existing']),
    peers: z.array(value.nodeName),
    /** True until the member is given a vote. */
    learner: z.boolean().optional(),
  }).optional(),
});

export type NodeRecord = z.output<typeof nodeSchema>;

export const clusterFile: Stored<ClusterRecord> = storedFile(`${paths.state}/cluster.json`, clusterSchema);
export const nodeFile: Stored<NodeRecord> = storedFile(`${paths.state}/node.json`, nodeSchema);

export interface NodeState {
  readonly node: NodeRecord;
  readonly cluster: ClusterRecord;
}

/** What this host is. With a role given, a node of the other role is refused. */
export async function readState(role?: Role): Promise<NodeState> {
  const [node, cluster] = await Promise.all([nodeFile.read(), clusterFile.read()]);
  if (!node || !cluster) {
    throw new Failure('this host is not part of a cluster', { fix: 'Run "holdfast init" or "holdfast join TOKEN".' });
  }
  if (role && node.role !== role) {
    throw new Failure(`${node.name} is a ${node.role}`, { fix: `Run this on a ${role}.` });
  }
  return { node, cluster };
}
