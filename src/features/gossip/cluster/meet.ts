import { lookup } from 'node:dns/promises';
import { Failure, messageOf } from '../../../base/errors.ts';
import { retry, waitFor } from '../../../base/retry.ts';
import { SECOND } from '../../../base/time.ts';
import { ports } from '../../../model/ports.ts';
import type { MemberRow } from '../routes.ts';
import { canonicalHost, parseEndpoint } from '../wire/endpoint.ts';
import type { ClusterNode } from './node.ts';
import { gossipEndpoint, type Presence } from './presence.ts';

export interface Meeting {
  readonly context: ClusterNode;
  readonly presence: Presence;
  greet(address: string, signal: AbortSignal): Promise<unknown>;
}

const SEED_LIMIT = 16;

/** Introduces this node to the one at an address, and gives who that is. */
export async function meet(
  { context, presence, greet }: Meeting,
  target: string,
  signal: AbortSignal,
): Promise<MemberRow> {
  const { host } = parseEndpoint(target, ports.gossip);
  const found = await lookup(host).catch((cause: unknown) => {
    throw new Failure(`cannot find the address of ${host}`, { cause, fix: "Give the node's IP address." });
  });
  const address = canonicalHost(found.address);
  if (address === canonicalHost(context.node.value.address)) {
    throw new Failure(`${address} is this node's own address`, { fix: 'Give the address of another node.' });
  }
  // Saved first, so that a node which is still booting is found later with no second command.
  const seeds = [host, ...context.node.value.seeds.filter((seed) => seed !== host)].slice(0, SEED_LIMIT);
  await context.updateNode({ seeds });
  try {
    await retry({ timeout: 8 * SECOND, signal }, async () => {
      if (!presence.member) {
        throw new Failure(`gossip is not running on ${context.node.value.address}`);
      }
      await presence.member.join(gossipEndpoint(address)).catch(async (error: unknown) => {
        // The key may have changed while this node was away, and a server can give it the new one.
        await Promise.allSettled([greet(address, signal)]);
        throw error;
      });
    });
    return await waitFor({ what: 'it to prove who it is', timeout: 8 * SECOND, signal }, async () =>
      presence.rows().find((row) => canonicalHost(row.address) === address && row.state === 'alive'),
    );
  } catch (cause) {
    throw new Failure(`cannot meet a node at ${address}: ${messageOf(cause)}`, {
      cause,
      fix: `The daemon keeps trying. Check the address and port ${ports.gossip}; if this node missed a key rotation, name a server.`,
    });
  }
}
