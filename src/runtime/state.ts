import * as z from 'zod';
import { Failure } from '../base/errors.ts';
import { exists } from '../base/files.ts';
import { versionsSchema } from '../model/config/components.ts';
import { nodeSettingsSchema } from '../model/config/node-settings.ts';
import * as value from '../model/config/values.ts';
import { paths } from '../model/paths.ts';
import { type Stored, storedFile } from './stored.ts';
import { adviceOnLosing, Damaged } from './stored-twice.ts';

export const roleSchema = z.enum(['server', 'worker']);
export type Role = z.output<typeof roleSchema>;

/** A later release's fields pass through, so that this one does not strip them when it writes the record back. */
function openObject<Fields extends z.ZodRawShape>(fields: Fields): z.ZodObject<Fields> {
  return z.looseObject(fields) as z.ZodObject<Fields>;
}

/** One replacement of the authorities. */
export const linkSchema = z.object({
  serial: z.int(),
  /** The fingerprint of the cluster authority that it replaced. */
  former: z.string(),
  /** Names the new authority and the servers, and is signed by nodes' keys. */
  text: z.string().max(32_768),
  signatures: z.array(z.base64().max(200)).max(128).readonly(),
  /** Each new authority's key, in a certificate from the one that it replaced. */
  bridges: z.object({ cluster: z.string(), etcd: z.string(), 'front-proxy': z.string() }),
});
export type Link = z.output<typeof linkSchema>;

export const clusterSchema = openObject({
  /** Random, so that two clusters of one name never mix. */
  id: z.string().regex(/^[0-9a-f]{16}$/),
  clusterName: value.dnsLabel,
  podRange: value.range(8, 24),
  serviceRange: value.range(12, 27),
  dnsDomain: value.domain,
  network: z.enum(['builtin', 'none']),
  tunnelPort: z.int().min(1).max(65535).optional(),
  /** Rises with each restore or quorum recovery. */
  epoch: z.int().min(1),
  /** In base64. The first encrypts; all decrypt. */
  gossipKeys: z.array(z.base64()).min(1),
  /** Rises with each change of the gossip keys. */
  gossipVersion: z.int().min(0).optional(),
  /** Set in a copy that `restore --isolated` made: the id of the cluster that it is a copy of. */
  drillOf: z.string().optional(),
  /** As last heard from the servers. Absent until one of them has differed from its default. */
  nodeSettings: nodeSettingsSchema.optional(),
  /** The switches that every server had when this one last knew. A server that joins starts from them. */
  agreedSwitches: z.array(z.string()).optional(),
  /** Oldest first. */
  succession: z.array(linkSchema).readonly().optional(),
  /** By kind: the serial of the latest rotation that the workers were to follow. */
  followed: z.record(z.string(), z.int()).optional(),
  /** Who knows keys that it should not. A rotation with a serial above `after` ends that for its kinds. */
  exposed: z.array(z.object({ name: z.string(), kinds: z.array(z.string()), after: z.int() })).optional(),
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
  /** Its removal ordered the pods stopped, since they start again elsewhere, and that is not done yet. */
  podsMustStop: z.boolean().optional(),
  /** The config's `node.labels` and `node.taints` as they were when they last agreed with the Node. */
  configured: z.object({ labels: z.record(z.string(), z.string()), taints: z.array(z.string()) }).optional(),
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

const CLUSTER_PATH = `${paths.state}/cluster.json`;
export const clusterFile: Stored<ClusterRecord> = storedFile(CLUSTER_PATH, clusterSchema);

const NODE_PATH = `${paths.state}/node.json`;
const nodeRecord = storedFile(NODE_PATH, nodeSchema);

/** Reads as undefined only on a host that is no member, so that nothing founds or joins a cluster over a member. */
export const nodeFile: Stored<NodeRecord> = {
  ...nodeRecord,
  async read() {
    const node = await nodeRecord.read();
    // The daemon's unit is written after this file, and removed before it.
    if (!node && (await exists(`${paths.units}/holdfast.service`))) {
      throw missing(NODE_PATH);
    }
    return node;
  },
};

function missing(path: string): Failure {
  return new Damaged(`${path} is missing, though this host is a member of a cluster`, {
    fix: `If ${paths.state} is a disk of its own, mount it. ${adviceOnLosing(path)}`,
  });
}

export interface NodeState {
  readonly node: NodeRecord;
  readonly cluster: ClusterRecord;
}

/** What this host is. With a role given, a node of the other role is refused. */
export async function readState(role?: Role): Promise<NodeState> {
  const [node, cluster] = await Promise.all([nodeFile.read(), clusterFile.read()]);
  if (!node) {
    throw new Failure('this host is not part of a cluster', {
      fix: 'Run this on a node, or name a cluster with "holdfast --kubeconfig FILE". "holdfast --help" lists the commands that build one.',
    });
  }
  if (!cluster) {
    throw missing(CLUSTER_PATH);
  }
  if (role && node.role !== role) {
    throw new Failure(`${node.name} is a ${node.role}`, { fix: `Run this on a ${role}.` });
  }
  return { node, cluster };
}
