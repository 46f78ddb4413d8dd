import { loop, type Task } from '../../base/tasks.ts';
import { MINUTE } from '../../base/time.ts';
import type { NodeContext } from '../../runtime/context.ts';
import { recordEvent } from '../../runtime/events.ts';
import type { Part } from '../../runtime/feature.ts';
import type { Member } from '../../runtime/members.ts';
import { findInRoster } from '../../runtime/roster.ts';
import { Refusal } from '../../runtime/routes/call.ts';
import { callMember } from '../../runtime/routes/call-peer.ts';
import { handle } from '../../runtime/routes/route.ts';
import { answerGreeting, greet } from './cluster/greeting.ts';
import { isSettled } from './cluster/keyring.ts';
import { Keys } from './cluster/keys.ts';
import { meet } from './cluster/meet.ts';
import { Presence } from './cluster/presence.ts';
import { Rotation } from './cluster/rotation.ts';
import { ServerWatch } from './cluster/servers.ts';
import * as routes from './routes.ts';

export interface GossipService {
  members(): routes.MemberRow[];
  /** Refused on a worker. */
  rotateKey(requestedBy: string, signal: AbortSignal): Promise<routes.RotationResult>;
}

export async function start(context: NodeContext): Promise<Part<GossipService>> {
  const presence = new Presence(context);
  const keys = new Keys(context, async ({ name, publicKey }) => {
    return (await findInRoster(context.api, name))?.publicKey === publicKey;
  });
  const greetAt = (address: string, signal: AbortSignal): Promise<Member> => greet(context, keys, address, signal);
  const rotation = new Rotation({
    keys,
    others: () => context.members.list.filter(({ name }) => name !== context.node.value.name),
    isAlive: (name) => presence.living(name) !== undefined,
    async nudge(member, signal) {
      return (await callMember(context.cluster.value, member, routes.nudge, {}, { signal })).version;
    },
  });
  const servers = new ServerWatch(context, presence, greetAt);
  const service: GossipService = {
    members: () => presence.rows(),
    async rotateKey(requestedBy, signal) {
      const { name, role } = context.node.value;
      if (role !== 'server') {
        throw new Refusal(`${name} is a worker`, { fix: 'Run this on a server.' });
      }
      const { updated, pending } = await rotation.rotate(signal);
      const message = `the gossip key was changed on ${updated.length + 1} nodes; ${pending.length} were out of reach`;
      await recordEvent({ component: 'gossip', action: 'key-rotated', message, evidence: pending, requestedBy });
      return { updated: [name, ...updated].sort(), pending };
    },
  };
  return {
    service,
    tasks: [presence.run, presence.reconcile, servers.run, resumeRotation(context, keys, rotation)],
    handlers: [
      handle(routes.members, async () => ({ members: service.members() })),
      handle(routes.rotateKey, ({ requestedBy }, { signal }) => service.rotateKey(requestedBy, signal)),
      handle(routes.meet, ({ address }, { signal }) => meet({ context, presence, greet: greetAt }, address, signal)),
      handle(routes.greeting, (_, { caller }) => answerGreeting(context, keys, caller)),
      handle(routes.nudge, async (_, { remoteAddress, signal }) => {
        await greetAt(remoteAddress, signal);
        return { version: keys.ring.version };
      }),
    ],
    status: () => ({ gossip: describe(context, presence, keys) }),
  };
}

/** A server finishes a rotation that has stood still for a minute, whichever server began it. */
function resumeRotation(context: NodeContext, keys: Keys, rotation: Rotation): Task {
  let lastVersion: number | undefined;
  return loop({ name: 'gossip key', interval: MINUTE }, async (signal) => {
    const { ring } = keys;
    if (context.node.value.role === 'server' && !isSettled(ring) && ring.version === lastVersion) {
      await rotation.resume(signal);
    }
    lastVersion = ring.version;
  });
}

function describe(context: NodeContext, presence: Presence, keys: Keys): Record<string, unknown> {
  const members = { alive: 0, suspect: 0, dead: 0, left: 0 };
  for (const { state } of presence.rows()) {
    members[state]++;
  }
  const { member } = presence;
  return {
    running: member !== undefined,
    members,
    liveServers: context.liveServers.value,
    keyVersion: keys.ring.version,
    rotating: !isSettled(keys.ring),
    health: member?.swim.view.health,
    tables: member?.swim.sizes(),
    counters: member?.swim.view.counters,
    traffic: member?.traffic,
  };
}
