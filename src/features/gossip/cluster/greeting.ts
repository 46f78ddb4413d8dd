// A node greets a server over HTTPS. The server shows a server's certificate and the node its node key, so this works
// with etcd and the API down, and when the two no longer share a gossip key.
import type { Member } from '../../../runtime/members.ts';
import { type AnswerOf, Refusal, Unavailable } from '../../../runtime/routes/call.ts';
import { callServer } from '../../../runtime/routes/call-peer.ts';
import { greeting } from '../routes.ts';
import type { Keys } from './keys.ts';
import type { ClusterNode } from './node.ts';

type Answer = AnswerOf<typeof greeting>;

export async function answerGreeting(context: ClusterNode, keys: Keys, caller: Member | undefined): Promise<Answer> {
  const { node, cluster, members } = context;
  const { name, role, address, generation, retired } = node.value;
  const own = members.find(name);
  if (role !== 'server' || retired || !own) {
    throw new Refusal(`${name} is not a server`);
  }
  const grant = caller && (await keys.grant(caller));
  if (!grant) {
    throw new Unavailable(`${name} does not find the caller in the roster`);
  }
  return { clusterId: cluster.value.id, epoch: cluster.value.epoch, server: { ...own, address, generation }, ...grant };
}

/** Takes the server's keyring and address where they are newer, and gives who it is. */
export async function greet(context: ClusterNode, keys: Keys, address: string, signal: AbortSignal): Promise<Member> {
  const { clusterId, epoch, server, ring, entitled } = await callServer(address, greeting, {}, { signal });
  const { id, epoch: ownEpoch } = context.cluster.value;
  const known = context.members.find(server.name);
  const listed = known?.publicKey === server.publicKey;
  if (clusterId !== id || known?.role === 'worker' || (!listed && epoch < ownEpoch)) {
    throw new Refusal(`${server.name} at ${address} is no longer a server of this cluster`);
  }
  await keys.adopt(ring, entitled);
  if (listed) {
    await context.members.learnAddress(server.name, server.address, server.generation);
  }
  return server;
}
