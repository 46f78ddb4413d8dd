import { readFile } from 'node:fs/promises';
import { hostAddresses } from '../../base/addresses.ts';
import { readIfExists, writeDurably } from '../../base/files.ts';
import { parseDuration } from '../../base/time.ts';
import { newKey, publicKeyOf } from '../../base/x509/keys.ts';
import type { Config } from '../../model/config/schema.ts';
import type { NodeState } from '../state.ts';
import { writeAdminKubeconfig } from './admin-kubeconfig.ts';
import { issue } from './authorities.ts';
import { certificateOf, validityOf } from './expiry.ts';
import { type LeafName, pkiFiles } from './files.ts';
import { NODE_LEAVES, type NodeLeaf, nodeProfiles, type Profile, serverProfiles } from './profiles.ts';

/** The leaves that this node should have now. */
export async function wantedLeaves({ node, cluster }: NodeState, config: Config): Promise<Map<LeafName, Profile>> {
  const identity = { ...node, publicKey: publicKeyOf(await readFile(pkiFiles.nodeKey, 'utf8')) };
  const profiles = {
    ...nodeProfiles(identity, cluster),
    ...(node.role === 'server' ? serverProfiles(identity, cluster, config, hostAddresses(cluster)) : {}),
  };
  return new Map(Object.entries(profiles) as [LeafName, Profile][]);
}

/** Signs a server's own leaves: the named ones, or all. */
export async function issueLeaves(state: NodeState, config: Config, names?: readonly LeafName[]): Promise<void> {
  const lifetime = parseDuration(config.certificates.lifetime);
  const wanted = [...(await wantedLeaves(state, config))].filter(([name]) => names?.includes(name) ?? true);
  await Promise.all(
    wanted.map(async ([name, profile]) => {
      const key = await keyFor(name);
      // The clock may have jumped ahead. The new leaf starts when the old did, and so still works once it is set right.
      const old = await readIfExists(pkiFiles.leaf(name));
      const validFrom = old && certificateOf(old) ? validityOf(old).validFrom : undefined;
      const certificate = await issue({ profile, publicKey: publicKeyOf(key), lifetime, validFrom });
      await writeDurably(pkiFiles.leaf(name), certificate + key);
    }),
  );
  await writeAdminKubeconfig(state);
}

export type PerLeaf = Readonly<Record<NodeLeaf, string>>;

/** A worker's side of having its leaves signed: the private keys never leave the node. */
export async function orderLeaves(): Promise<{ publicKeys: PerLeaf; store(certificates: PerLeaf): Promise<void> }> {
  const keys = await forEachLeaf(keyFor);
  return {
    publicKeys: await forEachLeaf(async (name) => publicKeyOf(keys[name])),
    async store(certificates) {
      await Promise.all(NODE_LEAVES.map((name) => writeDurably(pkiFiles.leaf(name), certificates[name] + keys[name])));
    },
  };
}

export async function forEachLeaf(make: (name: NodeLeaf) => Promise<string>): Promise<PerLeaf> {
  return Object.fromEntries(await Promise.all(NODE_LEAVES.map(async (name) => [name, await make(name)])));
}

async function keyFor(name: LeafName): Promise<string> {
  return name === 'daemon' ? readFile(pkiFiles.nodeKey, 'utf8') : newKey();
}
