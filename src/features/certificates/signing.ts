import { canBeNodeAddress } from '../../base/addresses.ts';
import type { Kubernetes } from '../../base/clients/kubernetes.ts';
import type { Lease } from '../../base/clients/kubernetes-types.ts';
import { Failure } from '../../base/errors.ts';
import { parseDuration, SECOND } from '../../base/time.ts';
import type { Config } from '../../model/config/schema.ts';
import type { NodeContext } from '../../runtime/context.ts';
import type { Member, MemberBook } from '../../runtime/members.ts';
import { issue } from '../../runtime/pki/authorities.ts';
import { forEachLeaf } from '../../runtime/pki/leaves.ts';
import {
  apiNames,
  CLOCK_TOLERANCE,
  describeClockGap,
  type NodeIdentity,
  nodeProfiles,
} from '../../runtime/pki/profiles.ts';
import { isRevoked } from '../../runtime/revocation.ts';
import { amendRoster, findInRoster } from '../../runtime/roster.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import type { Call } from '../../runtime/routes/route.ts';
import type { NodeState } from '../../runtime/state.ts';
import type { Renewal, Signed } from './routes.ts';

/** The server that signs. */
export interface Registrar extends NodeState {
  readonly api: Kubernetes;
  readonly config: Config;
  readonly members: MemberBook;
}

/** A server that was removed still has the authority's key, and must sign nothing with it. */
export function registrarOf({ api, members, node, cluster, config }: NodeContext): Registrar {
  if (node.value.retired) {
    throw new Failure(`${node.value.name} no longer serves: ${node.value.retired}`);
  }
  return { api, members, node: node.value, cluster: cluster.value, config: config.value };
}

/** How long after its last heartbeat Kubernetes still counts a node as alive. */
const HEARTBEAT_GRACE = 40 * SECOND;

export async function signLeaves(registrar: Registrar, identity: NodeIdentity, request: Renewal): Promise<Signed> {
  const lifetime = parseDuration(registrar.config.certificates.lifetime);
  const profiles = nodeProfiles(identity, registrar.cluster);
  const publicKeys = { ...request.publicKeys, daemon: identity.publicKey };
  return {
    certificates: await forEachLeaf((name) =>
      issue({ profile: profiles[name], publicKey: publicKeys[name], lifetime }),
    ),
  };
}

/** A certificate signed across a large gap would be expired, or not yet valid, where it is used. */
export function requireSameTime(server: string, request: Pick<Renewal, 'name' | 'time'>): void {
  const ahead = request.time - Date.now();
  if (Math.abs(ahead) > CLOCK_TOLERANCE) {
    throw new Failure(`the clock of ${request.name} is ${describeClockGap(ahead)} that of ${server}`, {
      fix: 'Set the wrong clock, as with "timedatectl set-ntp true". No certificate was signed.',
    });
  }
}

/** The address goes into the kubelet's serving certificate, so it must be the caller's and nobody else's. */
export async function requireOwnAddress(registrar: Registrar, request: Renewal, connection: Call): Promise<void> {
  const { name, address } = request;
  if (
    !canBeNodeAddress(address, registrar.cluster) ||
    apiNames(registrar.cluster, registrar.config).includes(address)
  ) {
    throw new Refusal(`${address} cannot be a node's address: it is loopback, the API's, or inside a cluster range`);
  }
  if (address !== connection.remoteAddress) {
    throw new Refusal(`${name} claims the address ${address}, but its request came from ${connection.remoteAddress}`, {
      fix: 'Nodes must reach each other without NAT. Set node.address to the address that the servers see.',
    });
  }
  for (const holder of await rivalsFor(registrar, request)) {
    const lease = await findHeartbeat(registrar.api, holder.name);
    if (Date.now() - Date.parse(lease?.spec?.renewTime ?? '') < HEARTBEAT_GRACE) {
      throw new Failure(`${address} is the address of ${holder.name}, which is alive`, {
        fix: 'Give each host its own address. If that node has just gone, try again in a minute.',
      });
    }
  }
}

/** The Lease that a node's kubelet renews. */
export function findHeartbeat(api: Kubernetes, name: string): Promise<Lease | undefined> {
  return api.find<Lease>(`/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`);
}

/** The other members at this address. Any member can claim any address in gossip, so the roster must say so too. */
async function rivalsFor({ api, members }: Registrar, { name, address }: Renewal): Promise<Member[]> {
  const claimants = members.list.filter((member) => member.address === address && member.name !== name);
  const entries = await Promise.all(claimants.map((member) => findInRoster(api, member.name)));
  return claimants.filter((_, index) => entries[index]?.address === address);
}

/** Signs new leaves for whoever proves a key that is on the roster now, however old their certificates are. */
export async function renewMember(registrar: Registrar, request: Renewal, connection: Call): Promise<Signed> {
  const { name, address, generation } = request;
  const { publicKey = '' } = connection;
  const member = await findInRoster(registrar.api, name);
  // An entry that is merely missing is no word that the node was removed.
  if (!member && !(await isRevoked(registrar.api, publicKey))) {
    throw new Failure(`the cluster's roster has no entry for ${name}, and no record of its removal`, {
      fix: 'Leave this node as it is, and see "holdfast status" on a server. A deleted roster is made again; a node that joined after the backup that a cluster was restored from must join again.',
    });
  }
  if (member?.publicKey !== publicKey) {
    throw new Refusal(`${name} is not on the cluster's roster with this key; it was removed or replaced`, {
      fix: 'Run "holdfast reset", then join again with a new token.',
    });
  }
  requireSameTime(registrar.node.name, request);
  // A node that has kept an old address on the roster may not go on using it once another has moved there.
  const contested = (await rivalsFor(registrar, request)).length > 0;
  if (address !== member.address || contested) {
    await requireOwnAddress(registrar, request, connection);
    await amendRoster(registrar.api, member, (entry) => ({ ...entry, address, generation }));
  }
  return signLeaves(registrar, { ...member, address }, request);
}
